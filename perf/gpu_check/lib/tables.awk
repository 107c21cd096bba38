# Turns lines "table|row|column|value" into Markdown, keeping the order of first appearance.
# A cell that has several values shows their median.
BEGIN { FS = "|" }

{ set_cell($1, $2, $3, median_after_adding($1 SUBSEP $2 SUBSEP $3, $4 + 0)) }

function set_cell(table, row, column, value) {
  if (!((table, row) in has_row)) { has_row[table, row]; rows[table, ++row_count[table]] = row }
  if (!((table, column) in has_column)) {
    has_column[table, column]
    columns[table, ++column_count[table]] = column
  }
  cells[table, row, column] = sprintf("%.2f", value)
}

function median_after_adding(cell, value,    count, place) {
  count = ++value_count[cell]
  for (place = count; place > 1 && values[cell, place - 1] > value; --place)
    values[cell, place] = values[cell, place - 1]
  values[cell, place] = value
  return (values[cell, int((count + 1) / 2)] + values[cell, int(count / 2) + 1]) / 2
}

function print_table(table, title, width,    row, column, name) {
  if (!row_count[table]) return
  printf "\n## %s\n\n", title
  for (row = -1; row <= row_count[table]; ++row) {
    name = row < 0 ? "" : row == 0 ? "---" : rows[table, row]
    printf "| %-" width "s |", name
    for (column = 1; column <= column_count[table]; ++column) {
      printf " %15s |", row < 0 ? columns[table, column] : \
                        row == 0 ? "---:" : cells[table, name, columns[table, column]]
    }
    print ""
  }
}

function set_ratio(table, row, column, above, below) {
  if (above + 0 > 0 && below + 0 > 0) set_cell(table, row, column, above / below)
}

function best_limit(row,    column, time, best) {
  for (column = 1; column <= column_count["limit"]; ++column) {
    time = cells["limit", row, columns["limit", column]] + 0
    if (time > 0 && (!best || time < best)) best = time
  }
  return best
}

END {
  for (place = 1; place <= row_count["us"]; ++place) {
    row = rows["us", place]
    set_ratio("us", row, "x over stock", cells["us", row, "stock"], cells["us", row, "Baton"])
    set_ratio("us", row, "x best limit", cells["us", row, "Baton"], best_limit(row))
  }
  for (place = 1; place <= row_count["steps"]; ++place) {
    row = rows["steps", place]
    set_ratio("steps", row, "x over stock", cells["steps", row, "Baton"], cells["steps", row, "stock"])
  }
  print_table("us", "Microseconds per operation", 17)
  print_table("steps", "QMC: walker-steps a second", 34)
  print_table("limit", "The limit: microseconds with hand-written driver calls", 17)
}
