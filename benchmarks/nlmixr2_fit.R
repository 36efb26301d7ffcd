# Rscript nlmixr2_fit.R FORM DATA.csv ETAS.csv CALLS THETA... OMEGA2... SD
# Prints the seconds that each call took, from a table of records to results, on one thread.
suppressMessages(library(nlmixr2est))
rxode2::setRxThreads(1)
data.table::setDTthreads(1)
words <- commandArgs(TRUE)
numbers <- words[-(1:4)]
structure <- switch(words[1],
  linCmt = "ka <- a; cl <- b; cp <- linCmt()",
  formula = "cp <- 320 * a / (v * a - b) * (exp(-b / v * time) - exp(-a * time))",
  ode = "d/dt(central) <- -a * central / (b * v + central); cp <- central / v"
)
model <- eval(parse(text = do.call(sprintf, c(list(
  "function() {
    ini({ t1 <- %s; t2 <- %s; t3 <- %s; e1 ~ %s; e2 ~ %s; e3 ~ %s; s <- %s })
    model({ a <- exp(t1 + e1); b <- exp(t2 + e2); v <- exp(t3 + e3); %s; cp ~ add(s) })
  }"
), as.list(numbers), structure))))
data <- read.csv(words[2])
if (words[1] == "formula") data <- data[data$EVID == 0, 1:3]
control <- posthocControl(covMethod = "", calcTables = FALSE, compress = FALSE, print = 0)
for (call in seq_len(as.integer(words[4]))) {
  seconds <- system.time(fit <- nlmixr2(model, data, est = "posthoc", control = control))
  cat("\nseconds", seconds[["elapsed"]], "\n")
}
write.csv(fit$eta[, -1], words[3], row.names = FALSE)
