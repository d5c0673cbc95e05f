! Successive over-relaxation sweeps for an electrostatic potential; assumed-shape dummy arrays.
include 'harness.inc'

module electrostatics
  use iso_fortran_env, only: real64
  implicit none
contains
  subroutine relax_kernel(phi, charge, omega, sweeps)
    !dir$ noinline
    real(real64), intent(inout) :: phi(:, :)
    real(real64), intent(in) :: charge(:, :), omega
    integer, intent(in) :: sweeps
    real(real64) :: balanced
    integer :: sweep, ix, iy
    do sweep = 1, sweeps
      do iy = 2, size(phi, 2) - 1
        do ix = 2, size(phi, 1) - 1
          balanced = 0.25_real64 * (phi(ix - 1, iy) + phi(ix + 1, iy) + phi(ix, iy - 1) + phi(ix, iy + 1) + charge(ix, iy))
          phi(ix, iy) = phi(ix, iy) + omega * (balanced - phi(ix, iy))
        end do
      end do
    end do
  end subroutine
end module

program main
  use harness
  use electrostatics
  implicit none
  real(real64), allocatable :: phi(:, :), charge(:, :)
  real(real64) :: start, seconds
  integer :: nx, ny, sweeps
  nx = pick(39, 1300)
  ny = pick(31, 1200)
  sweeps = pick(5, 36)
  allocate (phi(nx, ny), charge(nx, ny))
  call fill(phi, size(phi), 1)
  call fill(charge, size(charge), 2)
  start = now()
  !dir$ noinline
  call relax_kernel(phi, charge, 1.7_real64, sweeps)
  seconds = now() - start
  call report(transfer(phi, [0_int8]), seconds)
end program
