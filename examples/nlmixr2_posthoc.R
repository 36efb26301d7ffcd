# etaproof check individual --timeout 120 --command "Rscript examples/nlmixr2_posthoc.R"
#
# Add the word `interaction` after the script's name for posthoc with interaction = TRUE.
suppressMessages(library(nlmixr2est))
options <- list(covMethod = "", calcTables = FALSE, compress = FALSE, print = 0)
# Derivatives in a lag time are differences, which need the ODE solved tightly.
options$rxControl <- rxode2::rxControl(atol = 1e-12, rtol = 1e-12)
if ("interaction" %in% commandArgs(TRUE)) options$interaction <- TRUE

parameters <- list(
  iv1 = c("cl", "v"), oral1 = c("cl", "v", "ka"),
  "oral1-lag" = c("cl", "v", "ka", "tlag"), iv2 = c("cl", "v", "q", "vp")
)

# Under linCmt(), nlmixr2 5.0.0 leaves an eta on the lag time at 0. So that model is written out.
lagged <- c(
  "d/dt(depot) <- -ka * depot", "alag(depot) <- tlag",
  "d/dt(central) <- ka * depot - cl / v * central", "cp <- central / v"
)

answer <- function(model, theta, omega, sigma, records) {
  own <- parameters[[model]]
  errors <- c("add", "prop")[sigma > 0]
  lower <- t(omega)[upper.tri(omega, diag = TRUE)]
  source <- c(
    "function() { ini({",
    sprintf("log.%s <- %.17g", own, log(theta)),
    sprintf("%s.sd <- %.17g", errors, sqrt(sigma[sigma > 0])),
    sprintf("%s ~ c(%s)", paste0("eta.", own, collapse = " + "), toString(sprintf("%.17g", lower))),
    "}); model({",
    sprintf("%s <- exp(log.%s + eta.%s)", own, own, own),
    if ("tlag" %in% own) lagged else "cp <- linCmt()",
    paste("cp ~", paste0(errors, "(", errors, ".sd)", collapse = " + ")),
    "}) }"
  )
  data <- setNames(data.frame(1, records), c("ID", "TIME", "AMT", "RATE", "DV", "EVID", "CENS"))
  control <- do.call(posthocControl, options)
  fit <- nlmixr2(eval(parse(text = source)), data, est = "posthoc", control = control)
  mode <- unlist(fit$eta[1, ])[paste0("eta.", own)]
  list(mode = unname(ifelse(diag(omega) > 0, mode, 0))) # nlmixr2 drops an eta of zero variance
}

input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  reply <- tryCatch(do.call(answer, jsonlite::fromJSON(line)), error = function(e) list(error = conditionMessage(e)))
  cat(jsonlite::toJSON(reply, digits = NA, auto_unbox = TRUE), "\n")
}
