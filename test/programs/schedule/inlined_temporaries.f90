! Flang stores the argument of maxval and its relatives in a temporary. New code computes each element where it is read.
! OPTIONS:
! TARGETS: x86-64-v3
module reductions
  implicit none
contains
  real(8) function largest_change(a, b)
    !dir$ noinline
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    ! REMARK: vectorized
    largest_change = maxval(abs(a - b))
  end function

  real(8) function least_product(a, b)
    !dir$ noinline
    real(8), intent(in), contiguous :: a(:), b(:)
    ! REMARK: vectorized
    least_product = minval(a * b)
  end function

  subroutine find_peak(a, b, place)
    !dir$ noinline
    real(8), intent(in), contiguous :: a(:, :, :), b(:, :, :)
    integer, intent(out) :: place(3)
    ! REMARK: vectorized
    place = maxloc(a - b)
  end subroutine
end module

program main
  use reductions
  use ieee_arithmetic
  implicit none
  real(8), target :: a(24000), b(24000)
  real(8), pointer, contiguous :: p(:, :), q(:, :), u(:, :, :), v(:, :, :)
  integer, volatile :: lengths(5) = [150, 149, 7, 1, 0]
  integer :: i, n, place(3)
  do i = 1, size(a)
    a(i) = mod(i * 37, 1009) / 7d0
    b(i) = mod(i * 91, 997) / 3d0 - 50
    if (mod(i, 113) == 1) a(i) = ieee_value(a(i), ieee_quiet_nan)
  end do
  do i = 1, size(lengths)
    n = lengths(i)
    p(1:n, 1:160) => a
    q(1:n, 1:160) => b
    u(1:n, 1:10, 1:16) => a
    v(1:n, 1:10, 1:16) => b
    call find_peak(u, v, place)
    print '(2z17, 3i5)', largest_change(p, q), least_product(a(1:n * n), b(1:n * n)), place
  end do
end program
