// omp_target_memcpy and omp_target_memset, in all their forms.
#include <climits>

#include "runtime/api/routine.h"
#include "runtime/construct/explicit_copy.h"
#include "runtime/program/libomp.h"

using namespace baton;

namespace {

// A copy or fill whose arguments have been checked and read, so that it can run now or in a task.
struct Request {
  TargetDevice* to;
  TargetDevice* from;
  std::vector<Copy> copies;
  std::optional<v2::Fill> fill;

  Result<> run(const Routine& routine) const {
    return fill ? fill_and_wait(routine, to, *fill) : copy_and_wait(routine, to, from, copies);
  }
};

// One side of a rectangular copy.
struct Rectangle {
  const void* array;
  const std::size_t* offsets;
  const std::size_t* dimensions;
};

Result<Request> begin_request(const void* to, const void* from, int to_device, int from_device) {
  if (!to || !from) return fail("a pointer is null");
  return Request{BATON_TRY(device_for_routine(to_device)),
                 BATON_TRY(device_for_routine(from_device))};
}

Result<Request> linear_request(void* to, const void* from, std::size_t size, std::size_t to_offset,
                               std::size_t from_offset, int to_device, int from_device) {
  if (size == 0) return Request{};
  Request request = BATON_TRY(begin_request(to, from, to_device, from_device));
  request.copies.push_back({byte_address(to) + to_offset, byte_address(from) + from_offset, size});
  return request;
}

std::byte* element_address(const Rectangle& side, std::span<const std::size_t> position,
                           std::size_t element_size) {
  std::size_t index = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis)
    index = index * side.dimensions[axis] + side.offsets[axis] + position[axis];
  return byte_address(side.array) + index * element_size;
}

// Steps to the next row. False after the last.
bool advance_row(std::span<std::size_t> position, const std::size_t* volume) {
  for (std::size_t axis = position.size() - 1; axis-- > 0; position[axis] = 0)
    if (++position[axis] < volume[axis]) return true;
  return false;
}

Result<Request> rectangular_request(const Rectangle& to, const Rectangle& from,
                                    std::size_t element_size, int axes, const std::size_t* volume,
                                    int to_device, int from_device) {
  Request request = BATON_TRY(begin_request(to.array, from.array, to_device, from_device));
  if (axes < 1 || element_size == 0 || !volume || !to.offsets || !from.offsets || !to.dimensions ||
      !from.dimensions)
    return fail(
        "it needs an element size, and volume, offsets and dimensions for one axis or more");
  for (int axis = 0; axis < axes; ++axis) {
    if (volume[axis] == 0) return request;
    // The outermost dimension plays no part in addressing, and programs are careless with it.
    for (const Rectangle& side : {to, from})
      if (axis > 0 && side.offsets[axis] + volume[axis] > side.dimensions[axis])
        return fail("on axis {}, {} elements at offset {} exceed the dimension of {}", axis,
                    volume[axis], side.offsets[axis], side.dimensions[axis]);
  }

  std::vector<std::size_t> position(axes);
  const std::size_t row_bytes = volume[axes - 1] * element_size;
  do {
    const Copy row{element_address(to, position, element_size),
                   element_address(from, position, element_size), row_bytes};
    Copy* last = request.copies.empty() ? nullptr : &request.copies.back();
    if (last && byte_address(last->to) + last->size == row.to &&
        byte_address(last->from) + last->size == row.from) {
      last->size += row_bytes;
    } else {
      request.copies.push_back(row);
    }
  } while (advance_row(position, volume));
  return request;
}

int run_now(const Routine& routine, const Result<Request>& request) {
  return status_or_warn(routine.name, request ? request->run(routine) : Failure(request.error()));
}

// By the time that deferred work fails, the program has been told of success.
int run_later(const Routine& routine, Result<Request> request, int depend_count,
              void* const* depend_objects) {
  if (request && (depend_count < 0 || (depend_count > 0 && !depend_objects)))
    request = fail("its list of depend objects is not valid");
  if (!request) return run_now(routine, request);
  libomp::run_as_task(
      [routine, checked = *std::move(request)] {
        if (const auto result = checked.run(routine); !result)
          report_fatal(fmt::format("{} failed: {}", routine.name, result.error().message));
      },
      {depend_objects, static_cast<std::size_t>(depend_count)});
  return 0;
}

Result<Request> fill_request(void* address, int value, std::size_t size, int device_number) {
  TargetDevice* device = BATON_TRY(device_for_routine(device_number));
  if (!address && size > 0) return fail("the pointer is null");
  return Request{.to = device, .fill = v2::Fill{address, size, static_cast<std::byte>(value)}};
}

// What the rectangular forms answer when both pointers are null.
constexpr int supported_axes = INT_MAX;

}  // namespace

BATON_EXPORT int omp_target_memcpy(void* to, const void* from, std::size_t size,
                                   std::size_t to_offset, std::size_t from_offset, int to_device,
                                   int from_device) {
  return run_now(BATON_THIS_ROUTINE,
                 linear_request(to, from, size, to_offset, from_offset, to_device, from_device));
}

BATON_EXPORT int omp_target_memcpy_async(void* to, const void* from, std::size_t size,
                                         std::size_t to_offset, std::size_t from_offset,
                                         int to_device, int from_device, int depend_count,
                                         void* const* depend_objects) {
  return run_later(BATON_THIS_ROUTINE,
                   linear_request(to, from, size, to_offset, from_offset, to_device, from_device),
                   depend_count, depend_objects);
}

using Extents = const std::size_t*;

BATON_EXPORT int omp_target_memcpy_rect(void* to, const void* from, std::size_t element_size,
                                        int axes, Extents volume, Extents to_offsets,
                                        Extents from_offsets, Extents to_dimensions,
                                        Extents from_dimensions, int to_device, int from_device) {
  if (!to && !from) return supported_axes;
  return run_now(
      BATON_THIS_ROUTINE,
      rectangular_request({to, to_offsets, to_dimensions}, {from, from_offsets, from_dimensions},
                          element_size, axes, volume, to_device, from_device));
}

BATON_EXPORT int omp_target_memcpy_rect_async(void* to, const void* from, std::size_t element_size,
                                              int axes, Extents volume, Extents to_offsets,
                                              Extents from_offsets, Extents to_dimensions,
                                              Extents from_dimensions, int to_device,
                                              int from_device, int depend_count,
                                              void* const* depend_objects) {
  if (!to && !from) return supported_axes;
  return run_later(
      BATON_THIS_ROUTINE,
      rectangular_request({to, to_offsets, to_dimensions}, {from, from_offsets, from_dimensions},
                          element_size, axes, volume, to_device, from_device),
      depend_count, depend_objects);
}

BATON_EXPORT void* omp_target_memset(void* address, int value, std::size_t size, int device) {
  const auto fill = fill_request(address, value, size, device);
  return run_now(BATON_THIS_ROUTINE, fill) == 0 ? address : nullptr;
}

BATON_EXPORT void* omp_target_memset_async(void* address, int value, std::size_t size, int device,
                                           int depend_count, void* const* depend_objects) {
  const auto fill = fill_request(address, value, size, device);
  return run_later(BATON_THIS_ROUTINE, fill, depend_count, depend_objects) == 0 ? address : nullptr;
}
