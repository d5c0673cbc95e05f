! A pointer's strides are in bytes. Its first is taken to be the size of an element, whichever loop goes along it.
! TARGETS: x86-64-v3
! OPTIONS:
module kernels
  implicit none
  type state
    real, pointer :: now(:, :), next(:, :)
  end type
contains
  subroutine smooth(s, n)
    type(state), intent(inout) :: s
    integer, intent(in) :: n
    integer :: i, j
    ! REMARK: vectorized
    do j = 2, n - 1
      do i = 2, n - 1
        s%next(i, j) = 0.25 * (s%now(i - 1, j) + s%now(i + 1, j) + s%now(i, j - 1) + s%now(i, j + 1))
      end do
    end do
  end subroutine

  subroutine columns(s, n)
    type(state), intent(inout) :: s
    integer, intent(in) :: n
    integer :: i, j
    ! REMARK: vectorized
    do i = 1, n
      do j = 2, n
        s%now(i, j) = 0.5 * s%now(i, j - 1) + s%next(i, j)
      end do
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  real, target :: a(400, 200), b(400, 200)
  type(state) :: s
  integer :: at, way
  integer, volatile :: n = 199, ways = 4
  a = reshape([(mod(at * 37, 101), at = 1, size(a))], shape(a))
  b = 1
  do way = 1, ways
    s%now => a
    s%next => b
    ! Elements that are not adjacent, a section that runs backwards, and arrays that overlap.
    if (way == 2) s%now => a(1::2, :)
    if (way == 3) s%next => b(400:1:-1, :)
    if (way == 4) s%next => a(2:, :)
    !dir$ noinline
    call smooth(s, n)
    !dir$ noinline
    call columns(s, n)
    print *, iparity(transfer(a, [0])), iparity(transfer(b, [0]))
  end do
end program
