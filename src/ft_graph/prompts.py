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
