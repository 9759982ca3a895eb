#include <stdio.h>

#include <gmp.h>

long entry(void) {
    mpz_t n, root;
    mpz_inits(n, root, NULL);
    mpz_fac_ui(n, 5000);
    mpz_root(root, n, 400);
    mpz_nextprime(root, root);
    gmp_fprintf(stdout, "%Zd\n", root);
    long digits = mpz_sizeinbase(n, 10);
    mpz_clears(n, root, NULL);
    return digits;
}
