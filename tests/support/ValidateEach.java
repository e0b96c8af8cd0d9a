import com.pixelmed.validate.DicomSRValidator;
import java.util.Scanner;

/** Validates each file that a line of the input names, as `DicomSRValidator -donotmatchcase` does, and then says END. */
public class ValidateEach {
    public static void main(String[] arguments) throws Exception {
        DicomSRValidator validator = new DicomSRValidator();
        for (Scanner files = new Scanner(System.in); files.hasNextLine(); System.out.println("\nEND")) {
            try {
                System.out.print(validator.validate(files.nextLine(), false, false, false, false, false));
            } catch (Exception error) {
                error.printStackTrace(System.out);
            }
            System.gc(); // a long report takes over a gigabyte, which the other tests need back
        }
    }
}
