"""Moved to program.applied."""

from ..program.applied import AppliedConstraint as AppliedConstraint
