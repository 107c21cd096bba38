# Turns lines "table|row|column|value" into Markdown, keeping the order of first appearance.
# A cell that has several values shows their median.
BEGIN { FS = "|" }

{
  if (!(($1, $2) in has_row)) { has_row[$1, $2]; rows[$1, ++row_count[$1]] = $2 }
  if (!(($1, $3) in has_column)) { has_column[$1, $3]; columns[$1, ++column_count[$1]] = $3 }
  cells[$1, $2, $3] = sprintf("%.2f", median_after_adding($1 SUBSEP $2 SUBSEP $3, $4 + 0))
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

END {
  print_table("us", "Microseconds per operation", 17)
  print_table("steps", "QMC: walker-steps a second", 30)
}
