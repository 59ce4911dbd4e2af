import joblib
import mlflow.sklearn

mlflow.sklearn.save_model(joblib.load("model.joblib"), "saved", pip_requirements=[], serialization_format="cloudpickle")
