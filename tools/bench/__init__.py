"""The one benchmark: `guide` beside its peers. docs/performance.md describes it."""
