! Each column becomes the running sum of the one before it; the two columns of any one call never overlap.
! TARGETS: x86-64-v3
! OPTIONS:
! OPTIONS: --force
! RUNS: unchecked
module kernels
contains
  subroutine running_sum(n, from, to)
    integer, intent(in) :: n
    real(8), intent(in) :: from(n)
    real(8), intent(out) :: to(n)
    real(8) :: total
    integer :: i
    total = 0
    do i = 1, n
      total = 0.5d0 * total + 0.5d0 * from(i)
      to(i) = total
    end do
  end subroutine

  subroutine sweep(n, m, old, new)
    integer, value :: n, m
    real(8), pointer, contiguous, intent(in) :: old(:, :), new(:, :)
    integer :: j
    ! REMARK: transformed
    do j = 1, m
      call running_sum(n, old(:, j), new(:, j))
    end do
  end subroutine
end module

program columns
  use kernels
  integer, volatile :: n = 300, m = 40, shift = 1
  real(8), allocatable, target :: a(:, :)
  real(8), pointer, contiguous :: old(:, :), new(:, :)
  allocate (a(n, m + 1))
  a = 0
  a(:, 1) = 1
  old => a(:, 1:m)
  new => a(:, 1 + shift:m + shift)
  call sweep(n, m, old, new)
  print *, a(n, m + 1), sum(a)
end program
