"""A LangChain agent with a tool. `ChatFT` stands where any other chat model would.

python examples/agent.py [MODEL]
"""

import ast
import operator
import sys

from langchain.agents import create_agent

from ft_graph import DEFAULT_MODEL, ChatFT

OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def evaluate(node: ast.expr) -> float:
    """Arithmetic and nothing else: a model's text must never reach `eval`."""
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](evaluate(left), evaluate(right))
    raise ValueError("only numbers, brackets and + - * / are allowed")


def calculator(expression: str) -> str:
    """Works out an arithmetic expression, such as (2 + 3) * 4."""
    try:
        return str(evaluate(ast.parse(expression.strip(), mode="eval").body))
    except (SyntaxError, ValueError, ArithmeticError) as error:
        return f"Error: {error}"


model = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_MODEL
agent = create_agent(ChatFT(model, temperature=0), tools=[calculator])

question = "Leo has 17 coins. Leo wins 8, then loses 4. How many coins does Leo have now?"
for message in agent.invoke({"messages": [("user", question)]})["messages"]:
    calls = [f"{call['name']}({call['args']})" for call in getattr(message, "tool_calls", [])]
    print(f"{message.type}:", message.text or ", ".join(calls))
