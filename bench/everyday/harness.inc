! Clock, hash and deterministic fill shared by the Fortran programs.
module harness
  use iso_fortran_env, only: int8, int64, real64, error_unit
  implicit none
  integer, parameter :: wide = selected_int_kind(38)
contains
  ! The volatile keeps the chosen size a run-time value.
  integer function pick(tiny_size, full_size)
    integer, intent(in) :: tiny_size, full_size
    integer, volatile :: chosen
    character(len=16) :: arg
    call get_command_argument(1, arg)
    chosen = merge(tiny_size, full_size, arg == 'small')
    pick = chosen
  end function

  real(real64) function now()
    integer(int64) :: ticks, per_second
    call system_clock(ticks, per_second)
    now = real(ticks, real64) / real(per_second, real64)
  end function

  ! Values in [-1, 1] that use the whole mantissa.
  subroutine fill(values, n, seed)
    integer, intent(in) :: n, seed
    real(real64), intent(out) :: values(n)
    integer(int64) :: state
    integer :: i
    state = 7919_int64 * seed
    do i = 1, n
      state = mod(state * 48271_int64, 2147483647_int64)
      values(i) = (real(state, real64) - 1073741823.5_real64) / 1073741827.0_real64
    end do
  end subroutine

  ! Prints the 64-bit FNV-1a hash of the bytes, and the time.
  subroutine report(bytes, seconds)
    integer(int8), intent(in) :: bytes(:)
    real(real64), intent(in) :: seconds
    integer(wide) :: h
    integer :: i
    character(len=24) :: text
    h = 14695981039346656037_wide
    do i = 1, size(bytes)
      h = iand(ieor(h, iand(int(bytes(i), wide), 255_wide)) * 1099511628211_wide, 18446744073709551615_wide)
    end do
    write (*, '(z16.16)') h
    write (text, '(f24.6)') seconds
    write (error_unit, '(2a)') 'seconds=', trim(adjustl(text))
  end subroutine
end module
