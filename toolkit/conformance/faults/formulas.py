"""Faults that are a wrong formula for the Gaussian posterior."""

from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp

from etaproof.conformance.cases import Arguments
from etaproof.conformance.faults.entry import WITH_MATRICES, Behaviour, Fault, Formula, constant
from etaproof.derivations.expressions import Expression
from etaproof.derivations.results import linear, matrix, scalar
from etaproof.derivations.results.linear import V, Z, n, sigma2, y
from etaproof.derivations.results.matrix import C, Id, K, Omega, R, S, ebe, z
from etaproof.derivations.results.pearson import Sxx, Sxy, Syy
from etaproof.derivations.results.scalar import omega2, retained, s2, variance
from etaproof.numerics.inputs import Floats

SMALL_NUMBERS = (*(float(f"1e-{power}") for power in range(1, 16)), 2.0**-26, 2.0**-23)
_inverse, _entrywise, _HALF = sp.Inverse, sp.HadamardProduct, sp.S.Half


def _scalar(**outputs: Expression) -> Formula:
    return Formula(["scalar"], outputs)


def _posterior(**outputs: Expression) -> Formula:
    return Formula(["posterior"], outputs)


def _linear(**outputs: Expression) -> Formula:
    return Formula(["linear"], outputs)


def _both(**outputs: Expression) -> Formula:
    return Formula(WITH_MATRICES, outputs)


def _each_variance(
    of_number: Callable[[Expression], Expression], *of_matrix: Callable[[Expression], Expression]
) -> Iterator[Formula]:
    """The same slip in the prior's variance, in the data's, or in both."""
    pairs = [("scalar", (omega2, of_number(omega2)), (s2, of_number(s2)))]
    for change in of_matrix:
        pairs.append(("posterior", (Omega, change(Omega)), (R, change(R))))
        pairs.append(("linear", (Omega, change(Omega)), (sigma2, of_number(sigma2))))
    for contract, prior, data in pairs:
        for chosen in ([prior, data], [prior], [data]):
            yield Formula([contract], inputs=dict(chosen))


def _diagonal(covariance: Expression) -> Expression:
    return _entrywise(covariance, Id)


def _root_of_diagonal(covariance: Expression) -> Expression:
    return sp.HadamardPower(_diagonal(covariance), _HALF)


def _with_diagonal(covariance: Expression, diagonal: Expression) -> Expression:
    return sp.MatAdd(covariance, -_diagonal(covariance), diagonal)


def _reciprocals(covariance: Expression) -> Expression:
    return sp.HadamardPower(covariance, -1)


def _roots_for_covariances(label: str, root: Callable[..., np.ndarray]) -> Behaviour:
    def before(arguments: Arguments, chosen: str) -> Arguments:
        names = [name for name in ("omega", "R", "sigma2") if chosen in (name, "each variance")]
        roots = {
            k: root(np.atleast_2d(v)).reshape(v.shape) for k, v in arguments.items() if k in names
        }
        return {**arguments, **roots}

    return Behaviour(WITH_MATRICES, label, before, constants=("each variance", "omega", "R"))


def _symmetric_root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    root: Floats = vectors * np.sqrt(values) @ vectors.T
    return root


def _jittered(contract: str, *added: dict[Expression, Expression]) -> Iterator[Formula]:
    for inputs in added:
        yield Formula([contract], inputs=inputs, constants=SMALL_NUMBERS)


def _with_constant(contract: str, **outputs: Expression) -> Formula:
    return Formula([contract], outputs, constants=SMALL_NUMBERS)


_JITTER = constant * Id
_PRIOR, _DATA = {omega2: omega2 + constant}, {s2: s2 + constant}
_OMEGA, _R, _SIGMA = {Omega: Omega + _JITTER}, {R: R + _JITTER}, {sigma2: sigma2 + constant}
_GAIN, _LOOSE = Omega * Z.T * V.I, _inverse(C.I + _JITTER)

FAULTS = (
    Fault(
        "sd-for-variance",
        "SDs were used where variances belong.",
        "Use ω² and s² (or Ω and R) as they are given, without taking roots.",
        [
            *_each_variance(
                sp.sqrt, lambda M: _with_diagonal(M, _root_of_diagonal(M)), _root_of_diagonal
            ),
            _roots_for_covariances("the Cholesky factor in place of {}", np.linalg.cholesky),
            _roots_for_covariances("the matrix square root in place of {}", _symmetric_root),
            _roots_for_covariances("entrywise roots in place of {}", np.sqrt),
            _roots_for_covariances(
                "signed entrywise roots in place of {}", lambda M: np.sign(M) * np.sqrt(np.abs(M))
            ),
        ],
    ),
    Fault(
        "variance-squared",
        "Variances were taken for SDs, and squared again.",
        "The arguments are variances already; don't square them.",
        [*_each_variance(lambda v: v**2, lambda M: _entrywise(M, M), lambda M: M * M)],
    ),
    Fault(
        "weights-swapped",
        "The weights of prior and data were exchanged: the fraction lost was kept.",
        "The fraction retained has the prior's variance on top: ω²/(ω² + s²), or Ω(Ω + R)⁻¹.",
        [
            _scalar(mean=(1 - retained) * scalar.z, variance=variance),
            _scalar(mean=(1 - retained) * scalar.z, variance=retained * omega2),
            _scalar(mean=(1 - retained) * scalar.z, variance=(1 - retained) * s2),
            _posterior(mean=R * S.I * z, cov=C),
            _posterior(mean=R * S.I * z, cov=K * Omega),
            _posterior(mean=R * S.I * z, cov=R * S.I * R),
            _posterior(mean=S.I * R * z),
        ],
    ),
    Fault(
        "product-order",
        "The product is in the wrong order. That goes unseen while Ω and R commute.",
        "The gain is Ω(Ω + R)⁻¹. A solve gives its transpose, (Ω + R)⁻¹Ω.",
        [
            *(
                _posterior(mean=S.I * Omega * z, cov=cov)
                for cov in (C, S.I * Omega * R, Omega - S.I * Omega * Omega)
            ),
            _posterior(cov=Omega * R * S.I),
            _posterior(cov=R * Omega * S.I),
            _posterior(cov=Omega - Omega * Omega * S.I),
            _linear(mean=_inverse(sigma2 * Id + Z.T * Z * Omega) * Omega * Z.T * y),
            _linear(cov=(Id - _GAIN * Z).T * Omega),
        ],
    ),
    Fault(
        "elementwise",
        "Matrices were multiplied, divided or inverted entry by entry.",
        "Use the matrix product and a solve: @ in NumPy, %*% and solve() in R.",
        [
            *(
                _posterior(mean=gain * z, cov=cov)
                for gain in (_entrywise(Omega, _reciprocals(S)), _entrywise(Omega, S.I))
                for cov in (C, _entrywise(gain, R), gain * R, Omega - gain * Omega)
            ),
            _posterior(cov=Omega - _entrywise(Omega, S.I, Omega)),
            _posterior(cov=Omega - _entrywise(Omega, _reciprocals(S), Omega)),
            _posterior(cov=_entrywise(K, R)),
            _both(cov=_reciprocals(C.I)),
            Formula(WITH_MATRICES, inputs={Omega: _inverse(_reciprocals(Omega))}),
        ],
    ),
    Fault(
        "omega-off-diagonal-dropped",
        "Only Ω's diagonal was used, so correlated etas do not inform one another.",
        "Use the whole of Ω.",
        [
            Formula(WITH_MATRICES, inputs={Omega: kept})
            for kept in (_diagonal(Omega), _inverse(_diagonal(Omega.I)))
        ],
    ),
    Fault(
        "data-off-diagonal-dropped",
        "Only the diagonal of the data's covariance, or of their information, was used.",
        "Use the whole of R, or of ZᵀZ, or of V.",
        [
            Formula(["posterior"], inputs={R: _diagonal(R)}),
            Formula(["posterior"], inputs={R: _inverse(_diagonal(R.I))}),
            _linear(
                mean=_inverse(Omega.I + _diagonal(linear.J)) * linear.h,
                cov=_inverse(Omega.I + _diagonal(linear.J)),
            ),
            _linear(mean=Omega * Z.T * _inverse(_entrywise(V, sp.Identity(n))) * y),
        ],
    ),
    Fault(
        "one-eta-at-a-time",
        "Each eta was shrunk by the scalar formula, as if Ω and R were both diagonal.",
        "Solve for all etas together.",
        [Formula(["posterior"], inputs={Omega: _diagonal(Omega), R: _diagonal(R)})],
    ),
    Fault(
        "precision-for-covariance",
        "A variance and its inverse were confused.",
        "Precisions add: C⁻¹ = Ω⁻¹ + R⁻¹. Invert each covariance, add, and invert the sum.",
        [
            _scalar(variance=1 / variance),
            _both(cov=C.I),
            *_each_variance(lambda v: 1 / v, _inverse),
            _scalar(mean=scalar.z / (variance * s2)),
            _posterior(mean=C.I * R.I * z),
            _posterior(mean=Omega * S * z),
        ],
    ),
    Fault(
        "inverse-of-sum",
        "The inverse of a sum was taken to be the sum of the inverses.",
        "Add first, then invert.",
        [
            _scalar(mean=omega2 * (1 / omega2 + 1 / s2) * scalar.z),
            _scalar(mean=(omega2 + s2) / s2 * scalar.z, variance=omega2 + s2),
            _posterior(mean=Omega * (Omega.I + R.I) * z),
            _posterior(mean=S * R.I * z, cov=S),
        ],
    ),
    Fault(
        "unweighted-data",
        "The data were not weighted by their precision before C was applied.",
        "The mean is C R⁻¹z, or C Zᵀy/σ².",
        [_scalar(mean=variance * scalar.z), _posterior(mean=C * z), _linear(mean=C * Z.T * y)],
    ),
    Fault(
        "factor-of-two",
        "A factor of 2 was lost between the log density and −2 times it.",
        "Put prior and likelihood on one scale. C inverts half the Hessian of −2 log density.",
        [
            *(_scalar(variance=k * variance) for k in (2, _HALF)),
            *(_both(cov=k * C) for k in (2, _HALF)),
            *_each_variance(lambda v: 2 * v, lambda M: 2 * M),
            *_each_variance(lambda v: v / 2, lambda M: M / 2),
        ],
    ),
    Fault(
        "no-shrinkage",
        "The data-only estimate was returned: the prior was left out.",
        "Combine the data with the population's distribution.",
        [
            _scalar(mean=scalar.z, variance=s2),
            _posterior(mean=z, cov=R),
            _linear(mean=_inverse(Z.T * Z) * Z.T * y, cov=_inverse(linear.J)),
        ],
    ),
    Fault(
        "data-ignored",
        "The prior was returned, as when a search never leaves its start.",
        "See that the data reach the computation, and that any search runs.",
        [
            _scalar(mean=sp.S.Zero, variance=omega2),
            _both(mean=sp.ZeroMatrix(matrix.d, 1), cov=Omega),
        ],
    ),
    Fault(
        "sign-reversed",
        "The mean has the wrong sign.",
        "Residuals are observed less predicted, and a Newton step goes against the gradient.",
        [_scalar(mean=-scalar.ebe), _both(mean=-ebe)],
    ),
    Fault(
        "sd-scale-shrinkage",
        "z was multiplied by √λ, which is the EBEs' SD over ω, and not by λ.",
        "The multiplier is the ratio of variances.",
        [_scalar(mean=sp.sqrt(retained) * scalar.z)],
    ),
    Fault(
        "sd-returned",
        "The conditional SD was returned where the variance is due.",
        "Square it.",
        [
            _scalar(variance=sp.sqrt(variance)),
            _both(cov=_root_of_diagonal(C)),
            _both(cov=_with_diagonal(C, _root_of_diagonal(C))),
            Behaviour(
                WITH_MATRICES,
                "the Cholesky factor of the covariance",
                after=lambda values, *_: {**values, "cov": np.linalg.cholesky(values["cov"])},
            ),
        ],
    ),
    Fault(
        "ebe-variance-returned",
        "The variance of the EBEs between subjects was returned, not the conditional variance.",
        "The two add up to Ω: subtract this from Ω.",
        [_scalar(variance=retained * omega2), _both(cov=Omega - C)],
    ),
    Fault(
        "covariance-off-diagonal-dropped",
        "The conditional covariances between etas are missing.",
        "Invert the whole precision matrix, and return the whole inverse.",
        [_both(cov=_diagonal(C)), _both(cov=_inverse(_diagonal(C.I)))],
    ),
    Fault(
        "covariance-scale",
        "The conditional covariance is on the wrong scale, by a factor of the residual variance.",
        "The inverse of ZᵀZ + σ²Ω⁻¹ must be multiplied by σ², once.",
        [
            _linear(cov=C / sigma2),
            _linear(cov=C * sigma2),
            _linear(cov=C / sp.sqrt(sigma2)),
            _scalar(variance=retained),
            _scalar(variance=1 - retained),
            _posterior(cov=K),
            _posterior(cov=Id - K),
        ],
    ),
    Fault(
        "residual-variance-left-out",
        "σ² was taken to be 1, as if Ω were already relative to it.",
        "Divide ZᵀZ and Zᵀy by σ².",
        [Formula(["linear"], inputs={sigma2: sp.S.One})],
    ),
    Fault(
        "observation-count",
        "The information was averaged over the observations, or counted n times over.",
        "Information adds: use ZᵀZ/σ² as it is.",
        [Formula(["linear"], inputs={sigma2: sigma2 * count}) for count in (n, 1 / n)],
    ),
    Fault(
        "jitter",
        "A small constant was added to a variance or a diagonal. In small units it is not small.",
        "Leave it out: Ω + R can be factorised without it.",
        [
            *_jittered(
                "posterior",
                {Omega: Omega + constant * _diagonal(Omega)},
                {R: R + constant * _diagonal(S)},
            ),
            *_jittered(
                "scalar", {s2: s2 + constant * omega2}, {omega2: 1 / (1 / omega2 + constant)}
            ),
            *_jittered("scalar", _DATA, _PRIOR, _PRIOR | _DATA),
            *_jittered("posterior", _R, _OMEGA, _OMEGA | _R),
            *_jittered("linear", _SIGMA, _OMEGA, _OMEGA | _SIGMA),
            _with_constant("scalar", variance=omega2 * s2 / (omega2 + s2 + constant)),
            _with_constant("scalar", variance=variance + constant),
            *(
                _with_constant(
                    "correlation", r=Sxy / count / (sp.sqrt(Sxx * Syy) / count + constant)
                )
                for count in (1, n, n - 1)
            ),
            _with_constant("posterior", cov=Omega * _inverse(S + _JITTER) * R),
            _with_constant("posterior", mean=_LOOSE * R.I * z, cov=_LOOSE),
            _with_constant("linear", mean=_LOOSE * linear.h, cov=_LOOSE),
            *(_with_constant(contract, cov=C + _JITTER) for contract in WITH_MATRICES),
        ],
    ),
)
