! Double-precision matrix product with the loops in textbook order; explicit-shape dummy arrays.
include 'harness.inc'

module dense_algebra
  use iso_fortran_env, only: real64
  implicit none
contains
  subroutine product_kernel(rows, cols, inner, left, right, res)
    !dir$ noinline
    integer, intent(in) :: rows, cols, inner
    real(real64), intent(in) :: left(rows, inner), right(inner, cols)
    real(real64), intent(out) :: res(rows, cols)
    integer :: i, j, k
    do i = 1, rows
      do j = 1, cols
        res(i, j) = 0.0_real64
        do k = 1, inner
          res(i, j) = res(i, j) + left(i, k) * right(k, j)
        end do
      end do
    end do
  end subroutine
end module

program main
  use harness
  use dense_algebra
  implicit none
  real(real64), allocatable :: left(:, :), right(:, :), res(:, :)
  real(real64) :: start, seconds
  integer :: rows, cols, inner
  rows = pick(33, 780)
  cols = pick(27, 820)
  inner = pick(45, 800)
  allocate (left(rows, inner), right(inner, cols), res(rows, cols))
  call fill(left, size(left), 1)
  call fill(right, size(right), 2)
  call fill(res, size(res), 3)
  start = now()
  !dir$ noinline
  call product_kernel(rows, cols, inner, left, right, res)
  seconds = now() - start
  call report(transfer(res, [0_int8]), seconds)
end program
