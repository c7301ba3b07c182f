<annotation><filename>3.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>21</xmin><ymin>4</ymin><xmax>41</xmax><ymax>16</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>21</xmin><ymin>17</ymin><xmax>39</xmax><ymax>39</ymax></bndbox></object>
</annotation>
