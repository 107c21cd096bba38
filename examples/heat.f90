! Heat spreads along a rod whose arrays stay on the device between steps. docs/fortran.md says how
! to compile it.
program heat
  use omp_lib
  implicit none
  integer, parameter :: cells = 256, steps = 20
  real(8), allocatable :: old(:), new(:), expected(:)
  logical :: on_host
  integer :: step

  allocate (old(0:cells + 1), new(0:cells + 1), expected(0:cells + 1), source=0d0)
  old(cells/2) = 1024
  expected(:) = old

  !$omp target data map(tofrom: old) map(to: new)
  do step = 1, steps, 2
    call diffuse(old, new)
    call diffuse(new, old)
  end do
  !$omp end target data

  !$omp target map(from: on_host)
  on_host = omp_is_initial_device()
  !$omp end target
  if (on_host) error stop 'FAIL: the region ran on the host, not on a device'

  do step = 1, steps
    expected(1:cells) = (expected(0:cells - 1) + 2*expected(1:cells) + expected(2:))/4
  end do
  if (any(abs(old - expected) > 1d-9)) error stop 'FAIL: wrong answers'
  print '(a, i0, a, i0, a, i0)', 'PASS: ', cells, ' cells, ', steps, ' steps, on device ', &
    omp_get_default_device()

contains

  subroutine diffuse(before, after)
    real(8), intent(in) :: before(0:)
    real(8), intent(inout) :: after(0:)
    integer :: i

    !$omp target parallel do
    do i = 1, cells
      ! The test is for flang 19, which on a GPU runs one iteration too many.
      if (i <= cells) after(i) = (before(i - 1) + 2*before(i) + before(i + 1))/4
    end do
  end subroutine
end program
