! The Thomas algorithm down each column of assumed-shape arrays.
include 'harness.inc'

module kernels
  implicit none
contains
  subroutine sweep(lower, diagonal, upper, x)
    real(8), intent(in) :: lower(:, :), upper(:, :)
    real(8), intent(inout) :: diagonal(:, :), x(:, :)
    real(8) :: w
    integer :: i, j, n
    n = size(x, 1)
    do j = 1, size(x, 2)
      do i = 2, n
        w = lower(i, j) / diagonal(i - 1, j)
        diagonal(i, j) = diagonal(i, j) - w * upper(i - 1, j)
        x(i, j) = x(i, j) - w * x(i - 1, j)
      end do
      x(n, j) = x(n, j) / diagonal(n, j)
      do i = n - 1, 1, -1
        x(i, j) = (x(i, j) - upper(i, j) * x(i + 1, j)) / diagonal(i, j)
      end do
    end do
  end subroutine
end module

program main
  use harness
  use kernels
  implicit none
  real(8), allocatable :: a(:, :, :)
  real(8) :: start, seconds
  allocate (a(pick(33, 500), pick(27, 9000), 4))
  call fill(a, size(a), 1)
  a(:, :, 2) = a(:, :, 2) + 4
  start = now()
  !dir$ noinline
  call sweep(a(:, :, 1), a(:, :, 2), a(:, :, 3), a(:, :, 4))
  seconds = now() - start
  call report(transfer(a, [0_int8]), seconds)
end program
