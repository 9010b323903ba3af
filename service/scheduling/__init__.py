"""The queue of jobs: who runs next, in which runner, and on which Ray."""
