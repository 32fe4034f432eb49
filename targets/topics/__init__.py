"""Chrome's Topics pipeline, around whichever classifier serves its target."""
