KERNEL(int, int, int)
{
    if (THREAD == 0u)
        result[0] = source[0];
}
