! Fortran's ways of offloading, with the command line of test/programs/cases.h. Each region works
! ON_DEVICE into its result, so that falling back to the host gives a wrong answer.
#define ON_DEVICE merge(0, 1, omp_is_initial_device())

! What flang 19 cannot compile, or compiles wrongly; docs/fortran.md has the list.
#define IS_RECENT (__flang_major__ > 19)
#define CHECK(condition) call check_true(condition, __LINE__)

module cases
  use, intrinsic :: iso_c_binding
  use omp_lib
  implicit none

  integer, parameter :: n = 100

  type :: field
    integer :: scale
    integer, allocatable :: values(:)
    real(8), allocatable :: weights(:, :)
  end type

  integer :: counter = 5
  integer :: table(4) = [1, 2, 3, 4]
  integer, allocatable :: pool(:)
  integer :: linked(4)
  !$omp declare target(counter, table, pool)
  !$omp declare target link(linked)

contains

  subroutine check_true(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0)', 'FAIL at line ', line
    error stop 1
  end subroutine

  function ramp(first, last)
    integer, intent(in) :: first, last
    integer :: ramp(last - first + 1), i
    ramp = [(i, i=first, last)]
  end function

  subroutine allocatable_keeps_its_bounds()
    integer, allocatable :: a(:, :)
    integer :: i, j
    allocate (a(-2:3, 5:8), source=0)
    !$omp target map(tofrom: a)
    do j = lbound(a, 2), ubound(a, 2)
      do i = lbound(a, 1), ubound(a, 1)
        a(i, j) = (i + 10*j)*ON_DEVICE
      end do
    end do
    !$omp end target
    CHECK(all(lbound(a) == [-2, 5]))
    CHECK(all(a(:, 5) == ramp(48, 53)) .and. all(a(:, 8) == ramp(78, 83)))
  end subroutine

  ! Flang copies the descriptor along with the data, over its attached pointer.
  subroutine resident_allocatable_survives_updates()
    integer, allocatable, target :: a(:)
    type(c_ptr) :: address
    integer :: round, i
    allocate (a(n), source=1)
    address = c_loc(a)
    !$omp target enter data map(to: a)
    do round = 1, 3
      !$omp target
      do i = 1, n
        a(i) = a(i) + ON_DEVICE
      end do
      !$omp end target
      CHECK(all(a == 10*round - 9))
      !$omp target update from(a)
      CHECK(all(a == 10*round - 8))
      a(:) = a + 9
      !$omp target update to(a)
    end do
    a(:) = 0
    !$omp target exit data map(from: a)
    CHECK(all(a == 31) .and. c_associated(address, c_loc(a)))
    CHECK(omp_target_is_present(address, omp_get_default_device()) == 0)
  end subroutine

  subroutine allocatable_changes_size_between_maps()
    integer, allocatable :: a(:)
    integer :: round, i
    do round = 1, 3
      allocate (a(round:10*round))
      !$omp target map(from: a)
      do i = lbound(a, 1), ubound(a, 1)
        a(i) = i*ON_DEVICE
      end do
      !$omp end target
      CHECK(all(a == ramp(round, 10*round)))
      deallocate (a)
    end do
  end subroutine

  subroutine section_of_allocatable()
    integer, allocatable :: a(:)
    integer :: i
    allocate (a(n), source=0)
    !$omp target map(tofrom: a(11:20))
    do i = 11, 20
      a(i) = i*ON_DEVICE
    end do
    !$omp end target
    CHECK(all(a(11:20) == ramp(11, 20)) .and. count(a /= 0) == 10)
  end subroutine

  subroutine unallocated_stays_so()
    integer, allocatable :: a(:)
    integer :: seen
    !$omp target map(tofrom: a) map(from: seen)
    seen = merge(2, ON_DEVICE, allocated(a))
    !$omp end target
    CHECK(seen == 1 .and. .not. allocated(a))
  end subroutine

  subroutine add_index(x)
    integer, intent(inout) :: x(:)
    integer :: i
    !$omp target parallel do map(tofrom: x)
    do i = 1, size(x)
      if (IS_RECENT .or. i <= size(x)) x(i) = x(i) + i*ON_DEVICE
    end do
  end subroutine

  ! Each call has a new descriptor, for data that is resident in the second half.
  subroutine assumed_shape()
    integer :: a(n, 2)
    a = 0
    call add_index(a(:, 2))
    CHECK(all(a(:, 1) == 0) .and. all(a(:, 2) == ramp(1, n)))
    !$omp target data map(tofrom: a)
    call add_index(a(:, 1))
    call add_index(a(:10, 2))
    CHECK(all(a(:, 1) == 0))
    !$omp end target data
    CHECK(all(a(:, 1) == ramp(1, n)) .and. all(a(:10, 2) == 2*ramp(1, 10)) .and. a(11, 2) == 11)
  end subroutine

  subroutine pointer_to_part_of_array()
    integer, target :: a(n)
    integer, pointer :: p(:)
    integer :: i
    a = 0
    p => a(51:60)
    !$omp target map(tofrom: p)
    do i = 1, size(p)
      p(i) = i*ON_DEVICE
    end do
    !$omp end target
    CHECK(associated(p, a(51:60)) .and. all(a(51:60) == ramp(1, 10)) .and. count(a /= 0) == 10)
  end subroutine

  subroutine count_table()
    !$omp declare target
    counter = counter + table(2) + table(4)
  end subroutine

  subroutine module_variables()
    table(2) = 20
    !$omp target update to(table)
    !$omp target
    if (ON_DEVICE == 1) call count_table()
    !$omp end target
    CHECK(counter == 5)
    !$omp target update from(counter)
    CHECK(counter == 29)
  end subroutine

  subroutine set_in_pool(i, value)
    integer, value :: i, value
    !$omp declare target
    pool(i) = value
  end subroutine

  subroutine module_allocatable()
    integer :: i
    allocate (pool(3:n), source=0)
    !$omp target enter data map(always, to: pool)
#if !IS_RECENT
    !$omp target update to(pool)
#endif
    !$omp target
    do i = 3, n
      call set_in_pool(i, i*ON_DEVICE)
    end do
    !$omp end target
    CHECK(all(pool == 0))
    !$omp target exit data map(from: pool)
    CHECK(all(pool == ramp(3, n)))
  end subroutine

  subroutine linked_module_variable()
    linked = 4
    !$omp target map(tofrom: linked)
    linked(3) = linked(1) + ON_DEVICE
    !$omp end target
    CHECK(all(linked == [4, 4, 5, 4]))
  end subroutine

  ! Loops and barriers in the kernel must ignore the team of the thread that launches it.
  subroutine regions_from_host_threads()
    integer :: a(n, 2), thread
    a = 0
    !$omp parallel do num_threads(2)
    do thread = 1, 2
      call add_index(a(:, thread))
    end do
    CHECK(all(a(:, 1) == ramp(1, n)) .and. all(a(:, 2) == ramp(1, n)))
  end subroutine

  subroutine overlap_is_named()
    integer :: grid(n)
    !$omp target enter data map(alloc: grid(1:10))
    !$omp target enter data map(alloc: grid)
  end subroutine

#if IS_RECENT
  subroutine allocatable_components()
    type(field) :: f
    integer :: i
    f%scale = 3
    allocate (f%values(n), source=0)
    allocate (f%weights(2, n), source=2d0)
    !$omp target map(to: f%scale, f%weights) map(tofrom: f%values)
    do i = 1, n
      f%values(i) = f%scale*int(f%weights(2, i))*i*ON_DEVICE
    end do
    !$omp end target
    CHECK(all(f%values == 6*ramp(1, n)))
  end subroutine

  subroutine resident_type_with_components()
    type(field) :: f
    integer :: i
    f%scale = 3
    allocate (f%values(n), source=1)
    !$omp target enter data map(to: f)
    !$omp target enter data map(to: f%values)
    !$omp target
    do i = 1, size(f%values)
      f%values(i) = f%values(i) + f%scale*ON_DEVICE
    end do
    f%scale = 7
    !$omp end target
    CHECK(all(f%values == 1))
    !$omp target exit data map(from: f%values)
    !$omp target exit data map(from: f)
    CHECK(all(f%values == 4) .and. f%scale == 7)
  end subroutine

  subroutine reduction_in_one_team()
    integer :: total, i
    total = 7
    !$omp target map(tofrom: total)
    !$omp parallel do reduction(+: total)
    do i = 1, n
      total = total + i*ON_DEVICE
    end do
    !$omp end target
    CHECK(total == 7 + n*(n + 1)/2)
  end subroutine

  subroutine reduction_across_teams()
    real(8), allocatable :: a(:)
    real(8) :: total, largest
    integer :: i
    a = ramp(1, 10*n)
    total = 0
    largest = 0
    !$omp target teams distribute parallel do num_teams(3) reduction(+: total) &
    !$omp reduction(max: largest)
    do i = 1, size(a)
      total = total + a(i)*ON_DEVICE
      largest = max(largest, a(i))
    end do
    CHECK(total == 500500 .and. largest == 1000)
  end subroutine

  subroutine nowait_chain()
    integer, allocatable :: a(:)
    integer :: step, i
    allocate (a(n), source=0)
    !$omp target data map(tofrom: a)
    do step = 1, 4
      !$omp target teams distribute parallel do nowait depend(inout: a)
      do i = 1, n
        a(i) = 2*a(i) + ON_DEVICE
      end do
    end do
    !$omp taskwait
    !$omp end target data
    CHECK(all(a == 15))
  end subroutine
#endif

end module

#define CASE(name) call offer(#name, name, '')

program main
  use cases
  implicit none
  character(64) :: wanted

  call get_command_argument(1, wanted)
  CASE(allocatable_keeps_its_bounds)
  CASE(resident_allocatable_survives_updates)
  CASE(allocatable_changes_size_between_maps)
  CASE(section_of_allocatable)
  CASE(unallocated_stays_so)
  CASE(assumed_shape)
  CASE(pointer_to_part_of_array)
  CASE(module_variables)
  CASE(module_allocatable)
  CASE(linked_module_variable)
  CASE(regions_from_host_threads)
  call offer('overlap_is_named', overlap_is_named, ': grid (400 bytes')
#if IS_RECENT
  CASE(allocatable_components)
  CASE(resident_type_with_components)
  CASE(reduction_in_one_team)
  CASE(reduction_across_teams)
  CASE(nowait_chain)
#endif
  if (wanted /= '--list') error stop 'usage: cases CASE | --list'

contains

  subroutine offer(name, run, error)
    character(*), intent(in) :: name, error
    external :: run
    if (wanted == '--list') print '(3a)', name, '||', error
    if (wanted /= name) return
    call run()
    print '(a)', 'PASS'
    stop 0, quiet=.true.
  end subroutine
end program
