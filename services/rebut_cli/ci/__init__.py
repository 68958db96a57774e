"""Rebut in a CI job: the event that started the job, and the state archive that one job leaves the next."""
