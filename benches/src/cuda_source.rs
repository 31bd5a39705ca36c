//! A baseline for `tissue.cuh`, written from a cable's formulas as its file has them.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use perennial::equations::Step;
use perennial_equations::contract::{Graph, Id, Input, Node, Op, Program};
use perennial_kernels::contract::equations::Function;

/// The source for a `step` that is not rewritten, and the variables in the order of its states.
pub fn cable(step: &Step) -> Result<(String, Vec<usize>)> {
    let Program { graph, words, next, shown, .. } = &Program::new::<f64>(step, 1)?;
    ensure!(shown.len() == 1, "only the voltage may diffuse");
    let mut order = Vec::from_iter(0..words.len());
    order.swap(0, shown[0] as usize);

    let mut body = String::new();
    for id in graph.cone(next, |_| false) {
        let value = match graph[id] {
            Node::Constant(_) => continue,
            Node::Input(Input::Word(word)) => format!("y[{}]", order[word as usize]),
            Node::Input(Input::Near(_, [0, 0, -1])) => "near.left".to_owned(),
            Node::Input(Input::Near(_, [0, 0, 1])) => "near.right".to_owned(),
            Node::Input(Input::Position(0)) => "double(column)".to_owned(),
            Node::Input(Input::Step) => "double(step)".to_owned(),
            Node::Input(other) => bail!("a cable's baseline has no {other:?}"),
            Node::Apply(op, operands) => formula(graph, op, operands)?,
        };
        writeln!(body, "        const auto x{} = {value};", id.0)?;
    }
    for (word, &value) in next.iter().enumerate() {
        writeln!(body, "        y[{}] = {};", order[word], operand(graph, value))?;
    }
    let states = words.len();
    let source = format!(
        "#include \"tissue.cuh\"

struct Model {{
    static constexpr int STATES = {states}, DIMENSIONS = 1;
    static __device__ __forceinline__ void advance(double (&y)[STATES], Near near, int column, int step) {{
{body}    }}
}};

int main(int count, char **arguments) {{ return run<Model>(count, arguments); }}
"
    );
    Ok((source, order))
}

fn operand(graph: &Graph, id: Id) -> String {
    graph.value(id).map_or_else(|| format!("x{}", id.0), |value| format!("({value:?})"))
}

fn formula(graph: &Graph, op: Op, operands: [Id; 3]) -> Result<String> {
    let [a, b, c] = operands.map(|id| operand(graph, id));
    let call = |name: &str| format!("{name}({})", [&*a, &*b][..op.arity()].join(", "));
    Ok(match op {
        Op::Add => format!("{a} + {b}"),
        Op::Sub => format!("{a} - {b}"),
        Op::Mul => format!("{a} * {b}"),
        Op::Neg => format!("-{a}"),
        Op::Less => format!("{a} < {b}"),
        Op::LessEqual => format!("{a} <= {b}"),
        Op::Equal => format!("{a} == {b}"),
        Op::And => format!("{a} && {b}"),
        Op::Or => format!("{a} || {b}"),
        Op::Not => format!("!{a}"),
        Op::Select => format!("{a} ? {b} : {c}"),
        Op::Abs => call("fabs"),
        Op::Call(Function::Div) if graph.value(operands[1]).is_some() => format!("{a} * (1 / {b})"),
        Op::Call(Function::Div) => format!("{a} / {b}"),
        Op::Call(Function::Exp) => call("exp"),
        Op::Call(Function::ExpM1) => call("expm1"),
        Op::Call(Function::Ln) => call("log"),
        Op::Call(Function::Pow) => call("pow"),
        Op::Call(Function::Sqrt) => call("sqrt"),
        Op::Call(Function::Floor) => call("floor"),
        other => bail!("a cable's baseline has no {other:?}"),
    })
}
