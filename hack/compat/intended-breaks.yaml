# The breaks with the latest release that are made on purpose. Empty this list after a release.
#
# - break: a line that make verify prints, such as "command line: sluice serve --old: removed"
#   step: words that tell users what to do about it, from the newest section of CHANGELOG.md
[]
