! Explicit 3D diffusion of a tracer with halo cells; allocatable module arrays and an array-section copy.
include 'harness.inc'

module tracer_field
  use iso_fortran_env, only: real64
  implicit none
  integer :: nx, ny, nz
  real(real64), allocatable :: conc(:, :, :), updated(:, :, :)
contains
  subroutine diffuse_kernel(steps, horizontal, vertical)
    !dir$ noinline
    integer, intent(in) :: steps
    real(real64), intent(in) :: horizontal, vertical
    integer :: step, i, j, k
    do step = 1, steps
      do k = 1, nz
        do j = 1, ny
          do i = 1, nx
            updated(i, j, k) = (1 - 4 * horizontal - 2 * vertical) * conc(i, j, k) &
              + horizontal * (conc(i - 1, j, k) + conc(i + 1, j, k) + conc(i, j - 1, k) + conc(i, j + 1, k)) &
              + vertical * (conc(i, j, k - 1) + conc(i, j, k + 1))
          end do
        end do
      end do
      conc(1:nx, 1:ny, 1:nz) = updated
    end do
  end subroutine
end module

program main
  use harness
  use tracer_field
  implicit none
  real(real64) :: start, seconds
  integer :: steps
  nx = pick(21, 200)
  ny = pick(13, 180)
  nz = pick(11, 160)
  steps = pick(5, 40)
  allocate (conc(0:nx + 1, 0:ny + 1, 0:nz + 1), updated(nx, ny, nz))
  call fill(conc, size(conc), 1)
  call fill(updated, size(updated), 2)
  start = now()
  !dir$ noinline
  call diffuse_kernel(steps, 0.13_real64, 0.07_real64)
  seconds = now() - start
  call report([transfer(conc, [0_int8]), transfer(updated, [0_int8])], seconds)
end program
