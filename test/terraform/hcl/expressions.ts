import fc from 'fast-check';

const LEAVES = [
  'var.a',
  'var.list.0',
  'var.map["k-1"]',
  '"plain"',
  '"${var.a}"',
  '"é # ${var.a} // $${b} /* 🚀"',
  '"%{ if var.a != "" } \\"yes\\" %{~ endif }"',
  '(<<EOT\n  # $${x} ${var.a}\nEOT\n)',
  'trimspace(<<-EOT\n    a\n      "b" ${var.a}\n    EOT\n)',
];

/** What HCL allows between two tokens inside brackets. */
const gap = fc.constantFrom('', ' ', '\t', '\n', ' # a } "\n', ' // b\n', ' /* c\n */ ');

/** HCL for a string, as oddly as a person might write it. It needs `VARIABLES`. */
export const stringExpression = fc.letrec((tie) => ({
  any: fc.oneof({ maxDepth: 3 }, fc.constantFrom(...LEAVES), tie('compound')),
  compound: fc
    .tuple(tie('any'), tie('any'), gap, gap)
    .chain(([a, b, x, y]) =>
      fc.constantFrom(
        `coalesce(${x}${a},${y}${b}${x})`,
        `(${x}var.a == ${a}${y} ? ${b} :${x} var.a)`,
        `[${x}${a},${y}${b},${x}][1]`,
        `{\n p = ${a} # p\n "q" : ${b}\n}.q`,
        `join("", [${x}for v in [${a}] :${y} v${x}])`,
        `"<\${${a}}>"`,
      ),
    ),
})).any;

export const VARIABLES = `
variable "a" { default = "A" }
variable "list" { default = ["L"] }
variable "map" { default = { k-1 = "M" } }
`;
