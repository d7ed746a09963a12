! Leaves its unit open.
integer(c_int) function work() bind(c)
    use iso_c_binding
    integer :: i, number
    open (10, status='scratch')
    do i = 1, 5000
        write (10, '(i8)') i
    end do
    rewind (10)
    work = 0
    do i = 1, 5000
        read (10, *) number
        work = work + number
    end do
end function
