# etaproof check linear --command "Rscript examples/lme4_ranef.R"
#
# Nothing is fitted. lme4's deviance function is evaluated once at the given parameters, and the
# model that results is asked for ranef() and its condVar.
suppressMessages(library(lme4))
invisible(compiler::enableJIT(0)) # each call makes new closures, and compiling them never pays

answer <- function(y, Z, sigma2, omega) {
  d <- ncol(Z)
  # lme4 needs two groups. With no fixed effect to share, the second does not touch the first.
  n <- length(y)
  data <- data.frame(y = c(y, sqrt(sigma2) * seq_len(n)), group = gl(2, n))
  data$Z <- rbind(Z, Z + all(Z == 0)) # lme4 cannot factorise a design that is zero throughout
  control <- lmerControl(
    check.nobs.vs.nlev = "ignore", check.nobs.vs.nRE = "ignore", check.nobs.vs.rankZ = "ignore"
  )
  parts <- lFormula(y ~ 0 + (0 + Z | group), data, REML = FALSE, control = control)
  deviance <- do.call(mkLmerDevfun, parts)
  root <- t(chol(omega / sigma2))
  theta <- root[lower.tri(root, diag = TRUE)]
  optimum <- list(par = theta, fval = deviance(theta), conv = 0)
  model <- mkMerMod(environment(deviance), optimum, parts$reTrms, parts$fr)
  effects <- ranef(model, condVar = TRUE)$group
  # condVar is scaled by lme4's own estimate of sigma, so put the given one in its place.
  cov <- attr(effects, "postVar")[, , 1] * sigma2 / sigma(model)^2
  list(mean = as.numeric(effects[1, ]), cov = matrix(cov, d, d))
}

input <- file("stdin", "r")
while (length(line <- readLines(input, n = 1))) {
  reply <- tryCatch(do.call(answer, jsonlite::fromJSON(line)), error = function(e) list(error = conditionMessage(e)))
  cat(jsonlite::toJSON(reply, digits = NA, auto_unbox = TRUE), "\n")
}
