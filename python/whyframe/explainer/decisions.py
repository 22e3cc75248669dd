"""What would change the decision?"""

from whyframe.explainer.core import Core


class DecisionMethods(Core):
    pass
