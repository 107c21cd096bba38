// Clang's records of source positions, whose separator may also stand inside their fields.
#include "runtime/program/source_text.h"

#include <gtest/gtest.h>

namespace baton::test {
namespace {

TEST(SourceText, AFileAndAFunctionMayHoldSemicolons) {
  for (const std::string file : {"a.c", "a;b.c", "/x;1;2;;/new (2);b.c", ";"}) {
    for (const std::string function : {"main", "", "f<';'>", "f<'('>::operator()", "A::operator<",
                                       "run<(lambda at a;b.cpp:3:4)>", R"(f<'\'', ';'>)"}) {
      std::string record = ';' + file;
      record.append(";").append(function).append(";30;1;;");
      EXPECT_EQ(source_field(record.c_str(), 0), file) << record;
      EXPECT_EQ(source_field(record.c_str(), 1), function) << record;
      EXPECT_EQ(source_field(record.c_str(), 2), "30") << record;
    }
  }
}

TEST(SourceText, AnExpressionMayHoldSemicolons) {
  EXPECT_EQ(mapped_expression(";a[0:n];a;b.c;3;1;;"), "a[0:n]");
  EXPECT_EQ(mapped_expression(";a[i < n ? ';' : ']'];a.c;3;1;;"), "a[i < n ? ';' : ']']");
  EXPECT_EQ(mapped_expression(";a[0:({ int k = 2; k; })];a.c;3;1;;"), "a[0:({ int k = 2; k; })]");
}

TEST(SourceText, WhatWasNotRecordedIsEmpty) {
  for (const char* record : {";unknown;unknown;0;0;;", "", ";", ";;", ";;;", "text"}) {
    EXPECT_EQ(source_field(record, 0), "") << record;
    EXPECT_EQ(mapped_expression(record), "") << record;
  }
  EXPECT_EQ(source_field(nullptr, 0), "");
}

}  // namespace
}  // namespace baton::test
