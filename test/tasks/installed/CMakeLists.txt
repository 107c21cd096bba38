# A project of its own, which scripts/check-install builds against an installed Baton.
cmake_minimum_required(VERSION 3.20)
project(Chain LANGUAGES C)

find_package(Baton REQUIRED)
baton_add_offload_program(chain SOURCES chain.c ARCHITECTURES gfx90a OPTIONS -O2)
