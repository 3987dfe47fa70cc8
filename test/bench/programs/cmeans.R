# e1071's fuzzy c-means, for soft_peers.py. Arguments: input, output, rows, dimensions, k, steps, seed.
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- setNames(as.list(as.integer(arguments[3:7])), c("rows", "dimensions", "k", "steps", "seed"))
loadNamespace("e1071") |> invisible()
with(numbers, {
  input <- file(arguments[1], "rb")
  read <- function(count) matrix(readBin(input, "double", count * dimensions), count, byrow = TRUE)
  points <- read(rows)
  start <- if (steps > 0) read(k)
  close(input)
  set.seed(seed)
  seconds <- system.time(
    fit <- if (steps > 0) {
      e1071::cmeans(points, start, iter.max = steps, control = list(reltol = 1e-300))
    } else {
      e1071::cmeans(points, k)
    }
  )[["elapsed"]]
  writeBin(c(seconds, as.vector(t(fit$centers))), arguments[2])
})
