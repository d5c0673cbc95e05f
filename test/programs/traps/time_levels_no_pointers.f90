! Two upwind passes over levels that are picked at run time; no pointer or target is involved.
! TARGETS: x86-64-v3
! OPTIONS:
! OPTIONS: --force
! RUNS: unchecked
module levels
  implicit none
  type field
    real(8), allocatable :: u(:,:)
  end type
contains
  subroutine upwind(n, src, dst)
    integer, intent(in) :: n
    real(8), intent(in) :: src(n,n)
    real(8), intent(inout) :: dst(n,n)
    integer :: i, j
    do j = 2, n
      do i = 2, n
        dst(i,j) = 0.5d0*(src(i-1,j) + src(i,j-1))
      end do
    end do
  end subroutine

  subroutine advance(n, steps, f, first, second, third)
    integer, intent(in) :: n, steps, first, second, third
    type(field), intent(inout) :: f(3)
    integer :: t
    ! REMARK: transformed
    do t = 1, steps
      call upwind(n, f(first)%u, f(second)%u)
      call upwind(n, f(second)%u, f(third)%u)
    end do
  end subroutine
end module

program main
  use levels
  implicit none
  type(field) :: f(3)
  integer :: i, j, k, n
  k = command_argument_count() / 100
  n = 800 + k
  do i = 1, 3
    f(i)%u = reshape([(real(mod(j, 17), 8)**2, j = 1, n*n)], [n, n])
  end do
  call advance(n, 20 + k, f, 1 + k, 2 + k, 1 + 2*k)
  print '(3f16.9)', f(1)%u(300,300), f(1)%u(700,650), f(1)%u(n,n)
end program
