# etaproof check posterior --command "Rscript examples/adapter.R"
answer <- function(z, R, omega) { # put your own function here
  gain <- omega %*% solve(omega + R)
  list(mean = drop(gain %*% z), cov = gain %*% R)
}
input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  reply <- tryCatch(do.call(answer, jsonlite::fromJSON(line)), error = function(e) list(error = conditionMessage(e)))
  cat(jsonlite::toJSON(reply, digits = NA, auto_unbox = TRUE), "\n")
}
