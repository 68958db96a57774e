"""Every stage of a run. A parked run remembers its stage by name, so a released name must stay in this table."""

from rebut_orchestrator.debate.stages import build, delivery, spec

STAGES = spec.STAGES | build.STAGES | delivery.STAGES
