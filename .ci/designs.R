# Compares the design matrices of tests/regression/interop.rs with those of model.matrix.
options(warn = 2)
folder <- commandArgs(trailingOnly = TRUE)[1]

# Levels are in alphabetical order whatever their case, as in an English locale.
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
icuSetCollate(locale = "en_US")
stopifnot(identical(sort(c("B", "A", "b", "a")), c("a", "A", "b", "B")))

read <- function(name) read.csv(file.path(folder, name), check.names = FALSE, stringsAsFactors = TRUE)
rows <- list(fitted = read("fitted.csv"), new = read("new.csv"))

# What lm and predict.lm multiply their coefficients by.
designs_of <- function(formula) {
  frame <- model.frame(as.formula(formula), rows$fitted, drop.unused.levels = TRUE)
  terms <- terms(frame)
  new_terms <- delete.response(terms)
  new_frame <- model.frame(new_terms, rows$new, xlev = .getXlevels(terms, frame))
  list(fitted = model.matrix(terms, frame), new = model.matrix(new_terms, new_frame))
}

# R's names as we write them: `poly` has only its variable, and `factor` and `relevel` leave only theirs.
in_our_style <- function(names) {
  names <- sub("(Intercept)", "Intercept", names, fixed = TRUE)
  names <- gsub("poly\\(([^,]+), [^)]*\\)", "poly(\\1)", names)
  names <- gsub("(as\\.)?factor\\((\\w+)(, levels = c\\([^)]*\\))?\\)", "\\2", names)
  gsub("relevel\\((\\w+), [^)]*\\)", "\\1", names)
}
plain <- function(names) gsub("[ `]", "", chartr("\"", "'", names))

# The first difference, or NULL.
difference <- function(ours, theirs) {
  names <- in_our_style(colnames(theirs))
  if (!identical(plain(ours$names), plain(names))) {
    return(sprintf("our columns are %s, and R's are %s", toString(ours$names), toString(names)))
  }
  if (!identical(dim(t(ours$columns)), dim(theirs))) {
    return(sprintf("we have %d rows, and R has %d", ncol(ours$columns), nrow(theirs)))
  }
  error <- max(abs(t(ours$columns) - theirs))
  if (!isTRUE(error < 1e-9)) sprintf("values differ by %g", error)
}

cases <- jsonlite::read_json(file.path(folder, "designs.json"), simplifyVector = TRUE, simplifyDataFrame = FALSE)
stopifnot(length(cases) >= 30)
faults <- character()
for (case in cases) {
  theirs <- designs_of(case$formula)
  for (kind in names(rows)) {
    ours <- case[[kind]]
    faults <- c(faults, sprintf("%s, in the %s rows: %s", case$formula, kind, difference(ours, theirs[[kind]])))
    # A slightly wrong value must be noticed.
    ours$columns[length(ours$columns)] <- ours$columns[length(ours$columns)] + 1e-8
    stopifnot(!is.null(difference(ours, theirs[[kind]])))
  }
}
if (length(faults) > 0) {
  writeLines(faults)
  quit(status = 1)
}
cat(sprintf("model.matrix agrees on %d formulas, in fitted and in new rows\n", length(cases)))
