# Turns --help into roff. Its paragraphs are the usage, prose, and tables under a "Heading:".
BEGIN { RS = ""; FS = "\n" }

function escaped(text) {
  gsub(/\\/, "\\\\e", text)
  gsub(/-/, "\\\\-", text)
  return text ~ /^[.']/ ? "\\&" text : text
}

# A row is "TERM  meaning". Either part may be alone on its line.
function row(line,    term) {
  if (match(line, /  +/)) {
    term = substr(line, 1, RSTART - 1)
    line = substr(line, RSTART + RLENGTH)
  } else {
    term = line
    line = ""
  }
  if (term != "") {
    term = escaped(term)
    sub(/^[^ ]+/, "\\\\fB&\\\\fR", term)
    print ".TP\n" term
  }
  print line == "" ? "\\&" : escaped(line)
}

NR == 1 {
  print ".SH SYNOPSIS"
  for (i = 1; i <= NF; ++i) {
    line = substr($i, length("Usage: ") + 1)
    if (line ~ /  /) {
      row(line)
    } else {
      line = escaped(line)
      sub(/^[^ ]+/, "\\\\fB&\\\\fR", line)
      print ".PP\n" line
    }
  }
  next
}

$1 ~ /:$/ {
  print ".SH " ($1 == "Flags:" ? "OPTIONS" : toupper(substr($1, 1, length($1) - 1)))
  for (i = 2; i <= NF; ++i) row(substr($i, 3))
  next
}

{
  # Which plugins there are depends on what is installed.
  sub(/ *Plugins: .*/, "")
  print NR == 2 ? ".SH DESCRIPTION" : ".PP"
  print escaped($0)
}
