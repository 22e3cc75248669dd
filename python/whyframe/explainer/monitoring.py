"""What changed, what causes the errors, and what interacts?"""

from whyframe.explainer.core import Core


class MonitoringMethods(Core):
    pass
