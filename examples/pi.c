// The area under 4 / (1 + x^2) from 0 to 1.
#include <stdio.h>

int main(void) {
    int steps = 1000000;
    double sum = 0;
#pragma acc parallel loop reduction(+: sum)
    for (int i = 0; i < steps; i++) {
        double x = (i + 0.5) / steps;
        sum += 4 / (1 + x * x);
    }
    printf("%.9f\n", sum / steps);
}
