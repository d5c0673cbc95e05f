! Flang lets every product contract by default, which SSE2 cannot do and so no version may.
! TARGETS: portable
! FLAGS: -ffp-contract=fast
! OPTIONS:
subroutine multiply(n, a, b, c)
  integer :: n, i, j, k
  real :: a(n, n), b(n, n), c(n, n)
  ! REMARK: for AVX-512, AVX2 and the base instructions
  do j = 1, n
    do i = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end subroutine

program contraction
  integer, volatile :: n = 67
  real :: a(67 * 67), c(67 * 67) = 0
  a = [((mod(i, 29) - 14) / 13.0, i = 1, size(a))]
  call multiply((n), a, a, c)
  print '(z8)', transfer(c(::13), [0])
end program
