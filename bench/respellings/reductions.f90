! Reductions of two grids, with intrinsics and with loops; and a product, with and without OpenMP.
include '../everyday/harness.inc'

module spellings
  implicit none
contains
  subroutine change_by_maxval(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1) = maxval(abs(a - b))
  end subroutine

  subroutine change_by_max(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    real(8) :: peak
    integer :: i, j
    peak = 0
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        peak = max(peak, abs(a(i, j) - b(i, j)))
      end do
    end do
    out(1) = peak
  end subroutine

  subroutine change_by_if(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    integer :: i, j
    out(1) = 0
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        if (abs(a(i, j) - b(i, j)) > out(1)) out(1) = abs(a(i, j) - b(i, j))
      end do
    end do
  end subroutine

  subroutine change_by_minval(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1) = -minval(-abs(a - b))
  end subroutine

  subroutine place_by_maxloc(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1:2) = maxloc(a - b)
  end subroutine

  subroutine place_by_if(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    real(8) :: peak
    integer :: i, j, row, column
    peak = -huge(peak); row = 0; column = 0
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        if (a(i, j) - b(i, j) > peak) then
          peak = a(i, j) - b(i, j); row = i; column = j
        end if
      end do
    end do
    out(1:2) = [row, column]
  end subroutine

  subroutine tally_by_count(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1) = count(abs(a) > b)
  end subroutine

  subroutine tally_by_sum(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1) = sum(merge(1, 0, abs(a) > b))
  end subroutine

  subroutine test_by_any(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1) = merge(1, 0, any(a - b > 3))
  end subroutine

  subroutine test_by_count(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    out(1) = merge(1, 0, count(a - b > 3) > 0)
  end subroutine

  subroutine product_by_loops(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    real(8) :: total
    integer :: i, j, k, n
    n = size(a, 2)
    do j = 1, n
      do i = 1, n
        total = 0
        do k = 1, size(a, 1)
          total = total + a(k, i) * b(k, j)
        end do
        out(i + (j - 1) * n) = total
      end do
    end do
  end subroutine

  subroutine product_omp(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    real(8) :: total
    integer :: i, j, k, n
    n = size(a, 2)
    !$omp parallel do private(i, k, total)
    do j = 1, n
      do i = 1, n
        total = 0
        do k = 1, size(a, 1)
          total = total + a(k, i) * b(k, j)
        end do
        out(i + (j - 1) * n) = total
      end do
    end do
  end subroutine

  subroutine product_omp_collapsed(a, b, out)
    real(8), intent(in), contiguous :: a(:, :), b(:, :)
    real(8), intent(out) :: out(:)
    integer :: i, j, n
    n = size(a, 2)
    !$omp parallel do collapse(2)
    do j = 1, n
      do i = 1, n
        out(i + (j - 1) * n) = sum(a(:, i) * b(:, j))
      end do
    end do
  end subroutine
end module

program main
  use harness
  use spellings
  implicit none
  real(8), allocatable :: a(:, :), b(:, :), out(:)
  allocate (a(pick(29, 300), pick(17, 192)))
  allocate (b, mold=a)
  allocate (out(size(a, 2)**2))
  call fill(a, size(a), 1)
  call fill(b, size(b), 2)
  call measure('change maxval', change_by_maxval, 100)
  call measure('change max', change_by_max, 100)
  call measure('change if', change_by_if, 100)
  call measure('change minval', change_by_minval, 100)
  call measure('place maxloc', place_by_maxloc, 100)
  call measure('place if', place_by_if, 100)
  call measure('tally count', tally_by_count, 100)
  call measure('tally sum', tally_by_sum, 100)
  call measure('test any', test_by_any, 100)
  call measure('test count', test_by_count, 100)
  call measure('product loops', product_by_loops, 4)
  call measure('product omp', product_omp, 4)
  call measure('product omp_collapsed', product_omp_collapsed, 4)
contains
  subroutine measure(name, spelling, calls)
    !dir$ noinline
    character(*), intent(in) :: name
    procedure(change_by_maxval) :: spelling
    integer, intent(in) :: calls
    real(8) :: start, seconds
    integer :: round
    out = 0
    call spelling(a, b, out)
    start = now()
    do round = 1, calls
      call spelling(a, b, out)
    end do
    seconds = now() - start
    write (*, '(2a)', advance='no') name, ' '
    call report(transfer(out, [0_int8]), seconds)
  end subroutine
end program
