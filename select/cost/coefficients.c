#include "select/cost/runtime_kernels.h"

double kernels_coefficient(const struct runtime_kernels *kernels, enum isa_family family,
                           enum coefficient coefficient)
{
    const double value = kernels->fitted
                             ? fitted_coefficients(kernels->fitted)->values[coefficient][family]
                             : kernels->assumed[coefficient];
    return !value && coefficient_is_factor(coefficient) ? 1 : value;
}
