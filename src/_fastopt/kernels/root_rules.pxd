"""x ← x − f(x) / s, with s = f′(x) (Newton) or Δf / Δx (secant): one equation in each lane.

A trial that lowers |f| is accepted, and any other is pulled back. Once two points differ in sign,
steps stay between them and bisection backs them up. Where |f| will not fall, probes at growing
distances look for a change of sign. A small step alone is never taken for a root.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, NAN

from _fastopt.kernels.root_round cimport Round
from _fastopt.simd cimport (
    at_most, both, either, equal, invert, lane_bits, larger, less, magnitude, root, select, smaller,
    splat, vdouble, with_sign,
)
from _fastopt.status cimport CONVERGED, NOT_FINITE, STALLED

cdef enum:
    SETBACKS = 12  # trials that raise |f| before the probing starts
    PROBES = 16
    FREE_ROUNDS = 8  # rounds before a bracketed step must be half the one before
    WIDE_ROUNDS = 12  # rounds before a bracket that spans magnitudes is bisected geometrically
    ZERO_ROUNDS = 16  # rounds between tries of x = 0, which has no relative neighbourhood


# A vector from each array of the `Search`.
cdef struct Equations:
    vdouble trial, x, fx, other, nearby, status


# What one round learns. The fields after `moved` are masks.
cdef struct Trial:
    vdouble t
    vdouble ft
    vdouble slope
    vdouble x  # the best point before this trial
    vdouble fx
    vdouble moved  # |t − x|
    vdouble closing
    vdouble accepted
    vdouble crossed  # f changed sign
    vdouble exact  # f is zero, and not by underflow
    vdouble plateau  # the trial before this one may have been a zero too


cdef inline vdouble number(double value) noexcept nogil:
    return splat(value)


cdef inline vdouble noisy_status() noexcept nogil:
    """The status after rounding has shown in f, with no setback before."""
    return splat(<double>-0.5)


cdef inline vdouble unless(vdouble mask, vdouble excluded) noexcept nogil:
    return both(mask, invert(excluded))


cdef inline vdouble is_zero(vdouble a) noexcept nogil:
    return equal(a, number(0))


cdef inline vdouble is_nonzero(vdouble a) noexcept nogil:
    """False for NaN too."""
    return less(number(0), magnitude(a))


cdef inline vdouble is_usable(vdouble a) noexcept nogil:
    return both(is_nonzero(a), less(magnitude(a), number(INFINITY)))


cdef inline vdouble is_running(const Equations* e) noexcept nogil:
    return less(e.status, number(0))


cdef inline vdouble is_bracketed(const Equations* e) noexcept nogil:
    return equal(e.other, e.other)


cdef inline vdouble is_probing(const Equations* e) noexcept nogil:
    return at_most(e.status, number(-1 - SETBACKS))


cdef inline vdouble is_steady(const Equations* e) noexcept nogil:
    """Whether there has been no setback."""
    return at_most(number(-1), e.status)


cdef inline vdouble is_closing(const Equations* e) noexcept nogil:
    """Whether f has fallen steeply, and the step is so short that its chord is as good as f′."""
    cdef vdouble short = at_most(magnitude(e.trial - e.x), number(1e-6) * magnitude(e.x))
    return both(short, less(magnitude(e.fx), number(1e-4) * e.nearby))


cdef inline void finish(Equations* e, vdouble mask, int status) noexcept nogil:
    e.status = select(both(mask, is_running(e)), number(status), e.status)


cdef inline vdouble resolution(vdouble x) noexcept nogil:
    """The least step that is sure to change x."""
    return larger(number(DBL_EPSILON) * magnitude(x), number(DBL_MIN))


cdef inline vdouble reach(vdouble x) noexcept nogil:
    """The longest step without a bracket, so that a flat spot cannot throw x far away."""
    return number(100) * larger(magnitude(x), number(1))


cdef inline vdouble clip(vdouble step, vdouble shortest, vdouble longest) noexcept nogil:
    return with_sign(smaller(longest, larger(magnitude(step), shortest)), step)


cdef inline void begin(Equations* e, vdouble x, vdouble fx, vdouble slope) noexcept nogil:
    e[0] = Equations(x, x, fx, number(NAN), number(0), number(-1))
    finish(e, is_zero(fx), CONVERGED)
    finish(e, invert(equal(fx, fx)), NOT_FINITE)

    # The first step is never tiny, so that `nearby` tells a start at a root from one at a pole.
    cdef vdouble step = -fx / slope
    cdef vdouble nudge = number(1e-4) * select(is_zero(x), number(1), x)
    e.trial += select(is_usable(step), clip(step, number(1e-8) * magnitude(x), reach(x)), nudge)


cdef inline void take_in(Equations* e, Trial* trial, const Round* r) noexcept nogil:
    """Move the best point and the bracket."""
    cdef vdouble t = trial.t, size = magnitude(trial.ft), before = magnitude(trial.fx)

    # f is also zero where it underflows, so a zero needs a slope, a bracket or a close neighbour.
    cdef vdouble close = at_most(trial.moved, number(1e-3) * magnitude(t))
    close = either(both(close, less(number(1e-280), before)), is_zero(t))
    cdef vdouble credible = either(either(is_usable(trial.slope), is_bracketed(e)), close)
    trial.exact = is_zero(size) if r.ends and r.number == 1 else both(is_zero(size), credible)

    # Inside a bracket, any point on the side of x narrows it, even if |f| is higher there.
    trial.crossed = less(with_sign(number(1), trial.fx) * trial.ft, number(0))
    cdef vdouble gain = either(less(size, before), unless(is_bracketed(e), trial.crossed))
    trial.accepted = both(is_running(e), either(trial.exact, both(is_nonzero(size), gain)))
    e.other = select(trial.crossed, select(trial.accepted, trial.x, t), e.other)
    e.x = select(trial.accepted, t, e.x)
    e.fx = select(trial.accepted, trial.ft, e.fx)

    # After a zero, `nearby` is |f(x)| itself.
    trial.plateau = equal(e.nearby, before)
    cdef vdouble wide = at_most(number(1e-4 if r.number > 1 else 0) * magnitude(t), trial.moved)
    e.nearby = select(both(wide, equal(size, size)), larger(size, before), e.nearby)


cdef inline void judge(Equations* e, const Trial* trial, const Round* r) noexcept nogil:
    """A root is a point that is pinned down and where f has fallen, unlike at a pole or a jump."""
    cdef vdouble size = magnitude(trial.ft), least = magnitude(e.fx)
    cdef vdouble tight = number(2) * resolution(e.x)
    cdef vdouble enough = larger(number(r.tol), tight)
    cdef vdouble width = magnitude(e.other - e.x)

    # Besides a bracket, Newton's step pins a root after a steep fall. So do two adjacent values
    # that point at zero, which is all that a double root offers.
    cdef vdouble steep = less(size, number(1e-6) * e.nearby)
    cdef vdouble simple = less(size, number(0.01) * magnitude(trial.fx))
    cdef vdouble short = larger(number(0.5) * enough, both(simple, tight))
    cdef vdouble newton = at_most(size, short * magnitude(trial.slope))
    newton = both(newton, is_usable(trial.slope))
    cdef vdouble change = magnitude(trial.ft - trial.fx)
    cdef vdouble points = both(is_usable(change), at_most(least, number(2) * change))
    cdef vdouble pinned = either(both(steep, newton), both(points, at_most(trial.moved, enough)))
    pinned = either(pinned, at_most(width, enough))

    finish(e, either(trial.exact, both(pinned, less(number(16) * least, e.nearby))), CONVERGED)
    finish(e, at_most(width, tight), STALLED)
    if r.ends and r.number == 1:
        finish(e, invert(equal(size, size)), NOT_FINITE)
        finish(e, invert(is_bracketed(e)), STALLED)


cdef inline void bisect(Equations* e, vdouble unwanted, const Round* r) noexcept nogil:
    """Replace unwanted trials, and those outside the bracket, by its middle."""
    cdef vdouble low = smaller(e.x, e.other), high = larger(e.x, e.other)
    cdef vdouble middle = number(0.5) * low + number(0.5) * high
    cdef vdouble keep = unless(both(less(low, e.trial), less(e.trial, high)), unwanted)

    # Halving would take a thousand rounds to cross all the magnitudes.
    cdef vdouble big, small, wide
    if r.number >= WIDE_ROUNDS and r.number % 2:
        big = larger(magnitude(low), magnitude(high))
        small = larger(smaller(magnitude(low), magnitude(high)), number(1e-30) * big)
        wide = less(number(64) * small, big)
        middle = select(wide, with_sign(root(big) * root(small), middle), middle)
        keep = unless(keep, wide)
    e.trial = select(unless(is_bracketed(e), keep), middle, e.trial)


cdef inline vdouble propose(Equations* e, const Trial* trial, const Round* r) noexcept nogil:
    """Set the next trial by Newton, secant or bisection. Return where the last one allows that."""
    cdef vdouble newton = both(trial.accepted, is_usable(trial.slope))
    cdef vdouble run = select(newton, number(1), trial.t - trial.x)
    cdef vdouble step = -e.fx / select(newton, trial.slope, trial.ft - trial.fx) * run
    cdef vdouble bracketed = is_bracketed(e)
    e.trial = e.x + clip(step, resolution(e.x), select(bracketed, number(INFINITY), reach(e.x)))

    cdef vdouble longest = number(0.5 if r.number >= FREE_ROUNDS else INFINITY) * trial.moved
    bisect(e, invert(both(is_usable(step), at_most(magnitude(step), longest))), r)

    cdef vdouble heads, spans
    if r.number % ZERO_ROUNDS == 0:
        heads = less(magnitude(e.trial), smaller(magnitude(e.x), number(16) * magnitude(step)))
        spans = both(is_nonzero(e.x), less(e.other * with_sign(number(1), e.x), number(0)))
        e.trial = unless(e.trial, select(bracketed, spans, heads))

    # The secant's second point is a guess, not a step, so it may be uphill.
    cdef vdouble onward = either(trial.accepted, trial.crossed)
    if r.number == 1:
        onward = either(onward, unless(is_nonzero(trial.ft), is_usable(trial.slope)))
    return both(onward, either(is_usable(step), bracketed))


cdef inline vdouble settle(Equations* e, const Trial* trial, vdouble closing) noexcept nogil:
    """Where rounding in f stops it falling, end on a narrow bracket. Return where one is sought.

    Bisecting that noise down to the last place gains nothing, and can take dozens of rounds.
    """
    cdef vdouble size = magnitude(trial.ft), before = magnitude(trial.fx)
    cdef vdouble narrow = number(1e-13) * magnitude(trial.x), width = magnitude(e.other - e.x)
    # Chords are slower than f′ at a multiple root, so a poor fall counts as a setback.
    cdef vdouble poor = both(closing, less(number(0.1) * before, size))
    e.status -= both(both(poor, both(is_steady(e), less(narrow, trial.moved))), number(1))

    # An overshoot could be a kink in f, unless the step was next to nothing.
    cdef vdouble tiny = less(trial.moved, number(0.1) * narrow)
    cdef vdouble noisy = both(poor, select(trial.crossed, tiny, at_most(before, size)))
    cdef vdouble known = both(poor, equal(e.status, noisy_status()))
    finish(e, both(either(noisy, known), less(width, narrow)), CONVERGED)

    # Stride over the noise, and faster over a flat. After a setback, a short bracket is enough.
    cdef vdouble stride = both(equal(size, before), number(8) * trial.moved)
    stride = larger(stride, number(0.9) * narrow)
    cdef vdouble enough = select(is_steady(e), stride, number(1e-6) * magnitude(trial.x))
    noisy = both(noisy, both(is_running(e), less(trial.moved, number(0.9) * stride)))
    noisy = unless(noisy, at_most(width, enough))
    e.status = select(both(noisy, is_steady(e)), noisy_status(), e.status)
    e.trial = select(noisy, e.x + with_sign(stride, trial.t - trial.x), e.trial)
    return noisy


cdef inline vdouble retreat(const Trial* trial, const Round* r) noexcept nogil:
    """A shorter step from x, in place of the one that failed."""
    cdef vdouble whole = trial.t - trial.x
    cdef vdouble half = number(0.5) * whole
    if not r.newton:
        # A secant's slope can have the wrong sign, so its retreats try both sides.
        half = select(is_nonzero(trial.ft), -half, half)
    cdef vdouble beside = whole - clip(half, number(0), number(5e-4) * magnitude(trial.t))
    return select(unless(is_zero(trial.ft), trial.plateau), beside, half)


cdef inline void recover(
    Equations* e, const Trial* trial, vdouble failed, const Round* r
) noexcept nogil:
    """Replace the next trial where the last one failed: retreat, then probe, then give up."""
    cdef vdouble back = retreat(trial, r)
    cdef vdouble stuck = at_most(magnitude(back), resolution(e.x))
    finish(e, both(failed, both(stuck, is_bracketed(e))), NOT_FINITE)
    e.trial = select(failed, e.x + back, e.trial)
    failed = unless(both(failed, is_running(e)), is_bracketed(e))

    # Probes alternate sides at growing distances, quickly and uncounted while f is quite flat.
    cdef vdouble flat = equal(trial.ft, trial.fx)
    cdef vdouble growth = select(flat, number(256), both(is_probing(e), number(1.6)))
    cdef vdouble distance = larger(trial.moved * growth, number(1e-3) * reach(e.x))
    cdef vdouble probe = -with_sign(distance, trial.t - trial.x)

    cdef vdouble counted = unless(either(is_nonzero(trial.ft), is_probing(e)), flat)
    e.status -= both(both(failed, counted), number(1))
    cdef vdouble hopeless = both(failed, either(either(stuck, flat), trial.accepted))
    e.status = select(hopeless, smaller(e.status, number(-1 - SETBACKS)), e.status)

    cdef vdouble spent = less(e.status, number(-1 - SETBACKS - PROBES))
    finish(e, both(failed, either(spent, less(number(1e300), distance))), STALLED)
    e.trial = select(both(failed, is_probing(e)), e.x + probe, e.trial)


cdef inline void observe(Equations* e, Trial* trial) noexcept nogil:
    trial.t, trial.x, trial.fx = e.trial, e.x, e.fx
    trial.moved = magnitude(e.trial - e.x)
    trial.closing = both(is_running(e), is_closing(e))
    cdef vdouble chord
    if lane_bits(trial.closing):
        chord = (trial.ft - e.fx) / (e.trial - e.x)
        trial.slope = select(both(trial.closing, is_steady(e)), chord, trial.slope)
