! MAXVAL and MINVAL keep their rules for NaNs, signed zeros and empty arrays.
! OPTIONS:
! TARGETS: x86-64-v3
! PLAN: (selection)
module kernels
  implicit none
contains
  real(8) function peak(a)
    !dir$ noinline
    real(8), intent(in), contiguous :: a(:, :)
    ! REMARK: vectorized
    peak = maxval(abs(a))
  end function

  real(8) function least(a)
    !dir$ noinline
    real(8), intent(in), contiguous :: a(:, :)
    ! REMARK: vectorized
    least = minval(a)
  end function
end module

program main
  use kernels
  implicit none
  real(8), allocatable :: a(:, :)
  real(8) :: specials(5)
  integer :: n, kinds, i
  specials = [transfer(-1_8, 0d0), 2d0, -0d0, 0d0, -3d0]
  do n = 0, 603, 67
    do kinds = 1, 5
      a = reshape([(specials(1 + mod(i * i / 3 + i / (n + 1), kinds)), i = 0, 40 * n - 1)], [n, 40])
      print '(2es12.3)', peak(a), least(a)
    end do
  end do
end program
