! Divides positive numbers, asks the IEEE module about division by zero, and divides again with halting on.
! OPTIONS:
! OPTIONS: --force --parallel
module kernels
contains
  subroutine ratios(n, a, b, c)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n), b(n, n)
    real(8), intent(out) :: c(n, n)
    integer :: i, j, k
    c = 0
    ! REMARK: transformed
    do j = 1, n
      do i = 1, n
        do k = 1, n
          c(i, j) = c(i, j) + a(k, j) / b(i, k)
        end do
      end do
    end do
  end subroutine
end module

program halting
  use, intrinsic :: ieee_exceptions
  use kernels
  integer, volatile :: n = 203
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  logical :: divided
  allocate (a(n, n), b(n, n), c(n, n))
  a = 3
  b = 7
  call ratios(n, a, b, c)
  call ieee_get_flag(ieee_divide_by_zero, divided)
  print *, c(n, n), divided
  call ieee_set_halting_mode(ieee_divide_by_zero, .true.)
  call ratios(n, a, b, c)
  print *, c(1, 1)
end program
