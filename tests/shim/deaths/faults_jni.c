/* The native half of Faults.java. */
int cuInit(unsigned flags);

static int *volatile nowhere;

void Java_Faults_start(void)
{
    cuInit(0);
}

void Java_Faults_crash(void)
{
    *nowhere = 1;
}
