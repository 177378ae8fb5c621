"""A theory compiled once, for the loss of many beliefs of one shape."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from congruo import _native
from congruo._beliefs import Beliefs
from congruo._options import Reading
from congruo._read import Data, tabulated
from congruo._request import accept
from congruo._theory import Theory, TheoryLike, choose


class Program:
    """The theory loss and its gradient, without the counts and witnesses of `check`.

    It compiles the theory when it first meets data of some shape, and keeps the last eight shapes. `only`, `joint` and
    `columns` are as for `check`, and data is as for `congruo.read`. With `exact`, the loss is −ln Γ and not the proxy.

    >>> import congruo, numpy
    >>> program = congruo.Program("G is transitive")
    >>> round(program.loss({"G": numpy.full((3, 3), 0.5)}), 6)
    0.059347
    """

    def __init__(
        self,
        theory: TheoryLike,
        *,
        only: str | Iterable[str] = (),
        joint: bool = False,
        columns: bool = False,
        exact: bool = False,
    ) -> None:
        self.__setstate__((choose(theory, only, joint), columns, exact))

    def __getstate__(self) -> tuple[Theory, bool, bool]:
        return self.theory, self._columns, self._exact

    def __setstate__(self, state: tuple[Theory, bool, bool]) -> None:
        """A copy compiles for itself."""
        self.theory, self._columns, self._exact = state
        self._native = _native.Program(self.theory._chosen, self._columns, self._exact)

    def loss(self, data: Data, **options: Unpack[Reading]) -> float:
        """The theory loss."""
        return self._run([self._read(data, options)], derivatives=False)[0][0]

    def gradient(self, data: Data, **options: Unpack[Reading]) -> tuple[float, dict[str, NDArray[np.float64]]]:
        """The theory loss, and by relation its derivatives by the atoms' logits.

        They have the relation's shape. If it lists only some atoms, they are flat, in those atoms' row-major order.
        """
        beliefs = self._read(data, options)
        ((loss, slopes),) = self._run([beliefs], derivatives=True)
        for relation in self.theory.relations:
            for table in (beliefs._tables[name] for name in relation.names if name in beliefs):
                if relation.name in slopes and table.offsets is None:
                    slopes[relation.name] = slopes[relation.name].reshape(table.shape)
        return loss, slopes

    def _read(self, data: Data, options: Reading) -> Beliefs:
        accept(options, Reading)
        return tabulated(self.theory, data, options)

    def _run(self, batch: Sequence[Beliefs], derivatives: bool) -> list[tuple[float, dict[str, NDArray[np.float64]]]]:
        return self._native.run(batch, derivatives)
