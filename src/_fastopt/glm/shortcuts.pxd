"""When the IRLS loop may spend less on a step. Costs are in passes without a Hessian."""

from libc.math cimport ceil, log

from _fastopt.glm.family cimport is_binomial
from _fastopt.glm.model cimport Model
from _fastopt.kernels.likelihood cimport Response
from _fastopt.kernels.vector cimport scale


cdef inline bint rough_pays(Model model) noexcept nogil:
    """Whether to form Hessians in single precision. A linear fit forms only one."""
    return model.hessian_cost > 0.4 and not (model.chunk.design.sparse or model.family.linear)


cdef inline double matrix_cost(Model model, bint rough) noexcept nogil:
    """Single precision halves the products, and adds the narrowing of each block."""
    return min(model.hessian_cost, (model.hessian_cost + 1) / 2) if rough else model.hessian_cost


cdef inline bint renewal_pays(
    double cost, Py_ssize_t age, double distance, double rate, double tol
) noexcept nogil:
    """Whether a new matrix, `distance` from the optimum, beats one whose steps shrink at `rate`."""
    if cost < 0.25:
        return True
    if distance > 0.1 or rate > 0.5:
        # No telling how far it is: spend as much on matrices as on the passes between them.
        return age + 1 >= cost or distance < 1e-3

    # Count the passes to the end, at a new matrix's rate and at this one's.
    cdef double digits = log(tol / distance)
    return cost + ceil(digits / log(distance / 2)) < ceil(digits / log(rate))


cdef inline void stretch_first_step(Model model, double decrease, double* step) noexcept nogil:
    """Turn the first step of a logistic fit into that of discriminant analysis.

    From one mean π for all rows, Newton's step is least squares, which falls short. With R² the
    share of variance it explains, the optimum for Gaussian classes is 1 / (1 − R²) as far, less a
    shift. On other data too this usually saves a pass.
    """
    cdef const Response* y = &model.chunk.response
    if not (is_binomial(&model.family) and model.family.canonical):
        return
    cdef double explained = decrease / y.total
    if y.whole and 0 < y.mean < 1 and explained < 0.8:
        step[0] -= explained / 2 * (1 / y.mean - 1 / (1 - y.mean))
        scale(model.size, 1 / (1 - explained), step, step)
