! A product with a transpose, written with dot_product over sections.
include 'harness.inc'

module kernels
  implicit none
contains
  subroutine project(a, b, c)
    real(8), intent(in) :: a(:, :), b(:, :)
    real(8), intent(out) :: c(:, :)
    integer :: i, j
    do j = 1, size(b, 2)
      do i = 1, size(a, 2)
        c(i, j) = dot_product(a(:, i), b(:, j))
      end do
    end do
  end subroutine
end module

program main
  use harness
  use kernels
  implicit none
  real(8), allocatable :: a(:, :, :)
  integer :: n
  real(8) :: start, seconds
  n = pick(33, 700)
  allocate (a(n, n, 3))
  call fill(a, size(a), 1)
  start = now()
  !dir$ noinline
  call project(a(:, :, 1), a(:, :, 2), a(:, :, 3))
  seconds = now() - start
  call report(transfer(a, [0_int8]), seconds)
end program
