// From clang 22, mapping an object with virtual functions adds an entry for its class's table.
#include "test/programs/check.h"

#pragma omp begin declare target
struct Shape {
  int width = 6;
  virtual int area() const { return 0; }
};
struct Square : Shape {
  int area() const override { return width * width; }
};
#pragma omp end declare target

int main() {
  Square square;
  int area = 0;
#pragma omp target map(to : square) map(from : area)
  area = square.Square::area() * ON_DEVICE;
  CHECK_EQUAL(area, 36);
  return pass();
}
