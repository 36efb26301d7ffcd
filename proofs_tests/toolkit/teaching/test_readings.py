"""What has two readings is refused, and what people write of a matrix's size is read."""

import pytest

from etaproof import InputError, check_steps


@pytest.mark.parametrize(
    "text",
    [
        "spd A; log |A|^2 = (log |A|)^2",
        "vector y; 𝟙 y = y",
        r"vector y; \mathbf{1} y = y",
        "let B be a q matrix; B = B",
        "matrix A; A = A; spd A",
        "let A be a p × q matrix; spd A",
    ],
)
def test_it_is_refused(text):
    with pytest.raises(InputError):
        check_steps(text)


@pytest.mark.parametrize(
    "text",
    [
        "spd A; log det A^-1 = -log det A",
        "spd A; log |A|^2 = 2 log |A|",
        "spd A; log det(A)^2 = 2 log det(A)",
        "spd A, B; log det A B = log det A + log det B",
        "spd A, B; log det(A B) = log det A + log det B",
        "spd A; log(det(A))^2 = log(det(A)) log(det(A))",
        "let G be a q × q matrix; spd G; G > 0",
        "let b be a p vector; let X be an n × p matrix; let y be an n-vector; y' X b = b' X' y",
        "spd S; x ~ N(0, S); E[x' S^-1 x] = d",
    ],
)
def test_it_is_proved(text):
    assert check_steps(text).verdict == "proved"
