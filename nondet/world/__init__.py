"""The world of one branch, which tests, tasks and threads share.

`world` has what lasts as long as the branch: `clocks`, and what undoes the `patching`. `events` is what may happen
from outside, and `deadlock` the report when nothing can. `branch` is the engine as a scheduler sees it.
"""
