"""Every sentence that ft_graph puts into a prompt. JointThinking's are those of its Table 6."""

SKIP_THINKING = "Okay I have finished thinking."

SECOND_THINKING = (
    "I think there are two candidate answers {thinking} and {nothinking} for this question. "
    "One of them is correct or both are wrong. I need to first verify them. "
    "If both are wrong, I need to rethink step by step and avoid making the same mistake."
)

ANSWER_FORMAT = {
    "math": "Please put your final answer in the format \\boxed{}",
    "choice": "Please put the letter of your final answer in the format \\boxed{}",
    "code": "Please put your final code in one Markdown code block.",
}

# Written into the model's own turn, for it to finish, when its response holds no answer.
FINAL_ANSWER = "Final answer: \\boxed{"
ANY_ANSWER = "Answer:"

# A model with no think markers thinks aloud in one turn and answers in the next. So does a chat
# whose thinking was cut short.
STEP_BY_STEP = "Let's think step by step.\n"
CONCLUDE = "Now give me only your final reply."

# For a model whose chat template says nothing of tools.
TOOLS = """\
You can call these tools:
{tools}

To call one, reply in this form:
{call}"""
TOOL_RESULT = "<tool_response>\n{result}\n</tool_response>"

SCHEMA = "Reply with JSON that follows this schema:\n{schema}"

SAME_ANSWER = """\
Question: {question}

Reply 1: {first}

Reply 2: {second}

Do the two replies give the same answer? Yes or no."""

BRIEFLY = "Think in a few terse lines. Do not restate the question, and do not check your work again."

# The gate's question, and the turns that show what a model answers to it when a turn is easy, and when hard.
GATE = (
    "Is my last message a problem with one right answer to work out, "
    "such as maths, logic, code or an exam question? Yes or no."
)
IN_ENGLISH = "In English: **"  # begins the reply of a model that would say "Oui", or "Aye"
ANSWER_IN_ENGLISH = "Answer in English."  # for one whose reply cannot be begun
EASY_TURNS = (
    "Good evening!",
    "What is the capital of Peru?",
    "Write a short poem about rain.",
    "How do tides work?",
    "Make this more polite: send me the file.",
)
HARD_TURNS = (
    "Pens cost 3 dollars. Ann buys 4 and pays with 20. What is her change?",
    "Al is older than Bo, and Cy is younger than Bo. Is Cy the youngest?",
    "Which is a noble gas? (A) Neon (B) Iron",
    "Write a function that merges two sorted lists.",
    "It is Monday. What day was it nine days ago?",
)
