"""L-BFGS: H g by the two-loop recursion over the last m pairs (s, y), from H₀ = γ I.

The recursion is run on inner products, not on vectors: those of the pairs with each other are
kept from step to step. That leaves two sweeps over the history, in place of 4m. Under a mask, the
same recursion gives the model of the free variables alone.
"""

cimport cython
from libc.string cimport memmove

from _fastopt.kernels.history cimport inner_products, weighted_sum
from _fastopt.kernels.slabs cimport count_slabs, padded
from _fastopt.kernels.steps cimport copy
from _fastopt.memory cimport require_memory
from _fastopt.optimize.curvature cimport has_curvature


@cython.final
cdef class Pairs(Curvature):
    """Row j of `gram` holds yⱼ's products with s₀, y₀, … sⱼ, yⱼ."""

    def __init__(self, Py_ssize_t n, double init_scale, Py_ssize_t memory):
        cdef Py_ssize_t r
        Curvature.__init__(self, n, init_scale)
        require_memory(16.0 * memory * (<double>memory + n))  # before the sizes below can overflow
        self.memory = memory
        self.gram = Rows(memory, 2 * memory)
        self.history = Rows(2 * memory, n)
        self.products = Rows(memory + 2, 2 * memory + 4)
        self.partial = Rows(count_slabs(padded(n)), (memory + 2) * (2 * memory + 4))
        self.tables = Rows(3, 2 * memory + 4)
        self.rows = <double**>self.tables.row(0)
        self.vectors = <const double**>self.tables.row(1)
        self.weights = self.tables.row(2)
        for r in range(2 * memory + 4):
            self.rows[r] = self.history.row(r % (2 * memory))
        self.clear()

    cdef void clear(self) noexcept nogil:
        self.count = self.known = 0
        self.gamma = 1

    cdef void make_room(self) noexcept nogil:
        if self.count < self.memory:
            return
        cdef double* s = self.rows[0]
        cdef double* y = self.rows[1]
        self.count -= 1
        self.known = max(self.known - 1, 0)
        memmove(self.rows, self.rows + 2, 2 * self.count * sizeof(double*))
        self.rows[2 * self.count], self.rows[2 * self.count + 1] = s, y
        memmove(self.gram.data, self.gram.row(1) + 2,
                self.known * self.gram.stride * sizeof(double))

    cdef void keep(self, Pair pair) noexcept nogil:
        self.count += 1
        self.gamma = pair.sy / pair.yy

    cdef int add(self, Pair pair) except -1 nogil:
        if not has_curvature(pair):
            return 0
        self.make_room()
        copy(self.n, pair.s, self.rows[2 * self.count])
        copy(self.n, pair.y, self.rows[2 * self.count + 1])
        self.keep(pair)
        return 1

    cdef int descend(self, const double* g, double* out, double* slope) except -1 nogil:
        self.update_products(g)
        cdef double gamma = self.find_weights()
        return weighted_sum(
            self.n, <const double**>self.rows, 2 * self.count, self.weights, -gamma, g, out, slope
        )

    cdef int update_products(self, const double* g) except -1 nogil:
        """Put g's products with the history in `products`, and fill in `gram`, in one sweep."""
        cdef Py_ssize_t fresh = self.count - self.known, j
        cdef Py_ssize_t stride = (2 * self.count + 3) // 4 * 4
        self.vectors[0] = self.vectors[fresh + 1] = g
        for j in range(fresh):
            self.vectors[j + 1] = self.rows[2 * (self.known + j) + 1]
        inner_products(self.n, <const double**>self.rows, 2 * self.count, self.vectors,
                       fresh // 2 * 2 + 2, self.mask, self.products.data, self.partial.data)
        for j in range(fresh):
            memmove(self.gram.row(self.known + j), self.products.data + (j + 1) * stride,
                    2 * self.count * sizeof(double))
        self.known = self.count
        return 0

    cdef double find_weights(self) noexcept nogil:
        """Set the weights of the history in −H g, and return γ."""
        cdef double* along = self.products.data  # the history's products with g, then with q
        cdef double* weights = self.weights
        cdef const double* row
        cdef double gamma = 0, alpha, of_s, of_y, rho
        cdef Py_ssize_t i, j
        for j in range(4):
            weights[2 * self.count + j] = 0

        # q ← g − Σ αⱼ yⱼ. A mask can leave a pair without curvature; it then has no weight.
        for j in range(self.count - 1, -1, -1):
            row = self.gram.data + j * self.gram.stride
            rho = 1 / row[2 * j] if row[2 * j] > 0 else 0
            if rho and not gamma:
                gamma = row[2 * j] / row[2 * j + 1]
            alpha = rho * along[2 * j]
            weights[2 * j], weights[2 * j + 1] = rho, alpha
            for i in range(j + 1):
                along[2 * i] -= alpha * row[2 * i]
                along[2 * i + 1] -= alpha * row[2 * i + 1]
        gamma = 1 / self.init_scale if self.init_scale else gamma or self.gamma

        # −H g = −γ q + Σ (βⱼ − αⱼ) sⱼ
        for j in range(self.count):
            row = self.gram.data + j * self.gram.stride
            rho, alpha = weights[2 * j], weights[2 * j + 1]
            of_s, of_y = 0, gamma * along[2 * j + 1]
            for i in range(j):
                of_s -= weights[2 * i] * row[2 * i]
                of_y -= weights[2 * i + 1] * row[2 * i + 1]
            weights[2 * j] = rho * (of_s + of_y) - alpha
            weights[2 * j + 1] = gamma * alpha
        return gamma

    def save(self):
        """Return the rows as they lie, not copied, and the order of their ages."""
        order = [(self.rows[2 * j] - self.history.data) // (2 * self.history.stride)
                 for j in range(self.count)]
        used = self.history.array[:2 * max(order, default=-1) + 2]
        return {"s": used[0::2], "y": used[1::2], "order": order, "gamma": self.gamma}

    def load(self, saved):
        for j, slot in enumerate(saved["order"][-self.memory:]):
            self.history.array[2 * j] = saved["s"][slot]
            self.history.array[2 * j + 1] = saved["y"][slot]
            self.count = j + 1
        self.gamma = saved["gamma"]
