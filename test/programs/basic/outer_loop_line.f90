! flang records no location for a loop, yet the verdict is at the outermost `do`.
program outer_loop_line
  real :: a(64, 64)
  integer :: i, j, n
  n = command_argument_count() + 50
  a = 0
  ! REMARK: transformed
  do i = 1, n
    do j = 1, n
      a(i, j) = i - 2 * j
    end do
  end do
  print *, a(:, ::7)
end program
